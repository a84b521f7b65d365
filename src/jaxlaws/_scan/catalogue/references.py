"""References that NumPy lacks and that take more than a line. Each stands alone, since a test gets a copy of it."""

from typing import Any

import numpy as np


def sized(f: Any) -> Any:
    """`f` with JAX's `size`, which cuts the answer off or pads it with `fill_value`."""

    def answer(*args: Any, size: Any = None, fill_value: Any = None, **options: Any) -> Any:
        def fit(part: Any) -> Any:
            if size < 0 or options or (size > len(part) and fill_value is None):
                raise ValueError("each function has its own way to pad this")
            padding = np.full((max(size - len(part), 0), *part.shape[1:]), fill_value or 0).astype(part.dtype)
            return np.concatenate([part[:size], padding])

        found = f(*args, **options)
        if size is None:
            return found
        return tuple(map(fit, found)) if isinstance(found, tuple) else fit(found)

    return answer


def by_segment(combine: Any, empty: Any) -> Any:
    """An entry whose segment does not exist is dropped. `empty` is what an empty segment holds, as far as it fits."""

    def answer(data: Any, segment_ids: Any, num_segments: Any, bucket_size: Any = None) -> Any:
        if (
            data.shape[:1] != segment_ids.shape
            or segment_ids.ndim != 1
            or (data.dtype.kind in "bc" and np.isinf(empty))
        ):
            raise ValueError("it takes one ID for each row of numbers")
        limits = np.iinfo(data.dtype) if data.dtype.kind in "iu" else None
        start = np.clip(float(empty), limits.min, limits.max) if limits else empty
        found = np.full((num_segments, *data.shape[1:]), start, data.dtype)
        exists = (segment_ids >= 0) & (segment_ids.astype(int) < num_segments)
        combine.at(found, segment_ids[exists], data[exists])
        return found

    return answer


def accumulated(combine: Any) -> Any:
    def answer(x: Any, axis: Any = 0, reverse: Any = False) -> Any:
        flipped = (axis,) if reverse else ()
        return np.flip(combine.accumulate(np.flip(x, flipped), int(axis), x.dtype), flipped)

    return answer


def resized(image: Any, shape: Any, method: Any, antialias: Any = True) -> Any:
    """Along each axis, a new pixel is a weighted mean of the old ones around its centre."""
    kernels = {
        "linear": lambda d: np.maximum(1 - d, 0),
        "cubic": lambda d: np.where(d < 1, (1.5 * d - 2.5) * d**2 + 1, (d < 2) * (((2.5 - d / 2) * d - 4) * d + 2)),
        "lanczos3": lambda d: (d < 3) * np.sinc(d) * np.sinc(d / 3),
    }
    for axis, (old, new) in enumerate(zip(image.shape, shape, strict=True)):
        centres = (np.arange(new) + 0.5) * old / new
        if method == "nearest":
            image = np.take(image, centres.astype(int), axis)
        elif old != new:
            width = max(old / new, 1) if antialias else 1
            weights = kernels[method](np.abs(centres[:, None] - 0.5 - np.arange(old)) / width)
            image = np.moveaxis(np.tensordot(weights / weights.sum(1, keepdims=True), image, (1, axis)), 0, axis)
    return image


def padded(x: Any, value: Any, config: Any) -> Any:
    """For each axis: how many entries to add before, after and between. A negative number takes entries away."""
    for axis, (low, high, between) in zip(range(x.ndim), config, strict=True):
        rows = np.moveaxis(x, axis, 0)
        length = low + high + max(len(rows) + (len(rows) - 1) * between, 0)
        found, places = np.full((length, *rows.shape[1:]), value), low + np.arange(len(rows)) * (between + 1)
        inside = (places >= 0) & (places < length)
        found[places[inside]] = rows[inside]
        x = np.moveaxis(found, 0, axis)
    return x


def window_at(x: Any, start: Any, size: Any) -> Any:
    """The places of a dynamic slice. A negative start counts from the end, and then the window is moved to fit."""
    if not 0 <= size <= len(x):
        raise ValueError("the window does not fit")
    return np.clip(int(start) + len(x) * (int(start) < 0), 0, len(x) - size) + np.arange(size)


def updated(x: Any, places: Any, values: Any) -> Any:
    x = x.copy()
    x[places] = values
    return x


def in_place(f: Any) -> Any:
    """NumPy changes its first argument, where JAX returns a new array."""

    def answer(x: Any, *args: Any, inplace: Any, **options: Any) -> Any:
        f(x := x.copy(), *args, **options)
        return x

    return answer


def beside_poles(f: Any, count: Any) -> Any:
    """NaN where one of the first `count` arguments is at a pole of the gamma function. SciPy has conventions there."""

    def answer(*args: Any) -> Any:
        is_pole = sum((np.real(x) <= 0) & (np.real(x) == np.floor(np.real(x) + 0.0)) for x in args[:count])
        return np.where(is_pole, np.nan, f(*args))

    return answer
