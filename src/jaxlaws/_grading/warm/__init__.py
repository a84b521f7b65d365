"""Grades one solution after another in workers that stay, for rewards and audits."""
