"""Arrays with a structure: the nearest one that has it, and the moves that keep it. Leading axes are a batch."""

import numpy as np

from .entries import real_or_complex

SQUARE = "symmetric", "positive-definite", "invertible"
OF_MATRICES = (*SQUARE, "orthogonal", "lower", "upper")
OF_ANY_DTYPE = "symmetric", "lower", "upper", "sorted", "distinct"
STRUCTURES = (*OF_MATRICES, "sorted", "distinct", "increasing", "simplex", "unit")


def mirror(x: np.ndarray) -> np.ndarray:
    return np.conj(np.swapaxes(x, -1, -2)) if x.dtype.kind == "c" else np.swapaxes(x, -1, -2)


def restore_structure(structure: str, x: np.ndarray) -> np.ndarray:
    """For an array that nearly has the structure. It keeps its dtype."""
    if not x.size:
        return x
    wide = x if x.dtype.kind in "iub" or x.itemsize > 8 else real_or_complex(x)
    match structure:
        case "symmetric" | "positive-definite":
            made = np.where(np.tri(x.shape[-1], dtype=bool), wide, mirror(wide))
            made = np.where(np.eye(x.shape[-1], dtype=bool), made.real, made)
        case "lower" | "upper":
            made = np.tril(wide) if structure == "lower" else np.triu(wide)
        case "sorted" | "increasing":
            made = np.sort(wide)
        case "simplex":
            made = np.abs(wide) / np.abs(wide).sum(-1, keepdims=True)
        case "unit":
            made = wide / np.sqrt((np.abs(wide) ** 2).sum(-1, keepdims=True))
        case "orthogonal":
            left, _, right = np.linalg.svd(real_or_complex(x), full_matrices=False)
            made = left @ right
        case _:
            made = wide
    return np.asarray(made, x.dtype)


def tangent(structure: str, x: np.ndarray, move: np.ndarray) -> np.ndarray:
    """The part of a move that keeps the structure, to first order. It is linear in the move."""
    match structure:
        case "symmetric" | "positive-definite":
            return (move + mirror(move)) / 2
        case "lower" | "upper":
            return restore_structure(structure, move)
        case "sorted":
            gaps = np.diff(x, prepend=-np.inf, append=np.inf)
            return np.asarray(move * ((gaps[..., 1:] > 0) & (gaps[..., :-1] > 0)))
        case "simplex":
            return np.asarray(x * (move - (x * move).sum(-1, keepdims=True)))
        case "unit":
            return np.asarray(move - x * (np.conj(x) * move).real.sum(-1, keepdims=True))
        case "orthogonal" if x.shape[-2] < x.shape[-1]:
            return mirror(tangent(structure, mirror(x), mirror(move)))
        case "orthogonal":
            return np.asarray(move - x @ (mirror(x) @ move + mirror(move) @ x) / 2)
    return move
