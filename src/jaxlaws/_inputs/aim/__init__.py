"""Inputs that are aimed at the seams of a program."""
