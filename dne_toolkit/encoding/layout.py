"""An observation of any space as one flat row: categorical codes, then values, then images."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from ..errors import InputError, NotFiniteError, unknown

Kind = Literal["codes", "integers", "reals", "image"]
_ORDER = ("codes", "integers", "reals", "image")
_MAX_BOX_CLASSES = 32  # an integer Box with a wider range holds quantities, not categories
_MAX_PLOTTED = 32
_MAX_ONE_HOT = 20_000
_MIN_IMAGE_SIDE = 16  # a smaller grid has too few pixels to convolve


@dataclass(frozen=True)
class Leaf:
    """One array of an observation. Made of plain values, so that a run can store it as JSON."""

    path: Sequence[str | int]
    kind: Kind
    shape: Sequence[int]  # as the env gives it
    dtype: str  # the narrowest of uint8, float32 and float64 that holds it
    low: Sequence[int] = ()  # codes: the first class of each element
    classes: Sequence[int] = ()  # codes: the number of classes of each element
    channels_last: bool = False
    stride: int = 1  # images: keep every stride-th pixel

    @property
    def name(self) -> str:
        return ".".join(map(str, self.path))

    @property
    def image_shape(self) -> tuple[int, int, int]:
        """(channels, height, width) in the row. Every axis but the two spatial ones is a channel."""
        height, width = self.shape[-3:-1] if self.channels_last else self.shape[-2:]
        channels = math.prod(self.shape) // (height * width)
        return channels, -(-height // self.stride), -(-width // self.stride)

    @property
    def size(self) -> int:
        return math.prod(self.image_shape if self.kind == "image" else self.shape)


class Layout:
    """Where each part of an observation lies in its row.

    `codes`, `values` and `images` are column slices; `classes[i]` is the number of classes of code i.
    The first `exact` columns hold whole numbers.
    """

    def __init__(self, leaves: Sequence[Leaf]) -> None:
        self.leaves = sorted(leaves, key=lambda leaf: _ORDER.index(leaf.kind))
        self.dtype = np.result_type(*(leaf.dtype for leaf in leaves))
        ends = np.cumsum([leaf.size for leaf in self.leaves]).tolist()
        columns = [slice(end - leaf.size, end) for leaf, end in zip(self.leaves, ends, strict=True)]
        self.size: int = ends[-1]
        self.classes = np.array([n for leaf in self.leaves for n in leaf.classes], np.int64)
        sizes = {kind: sum(leaf.size for leaf in leaves if leaf.kind == kind) for kind in _ORDER}
        self.exact: int = sizes["codes"] + sizes["integers"]
        self.codes = slice(0, sizes["codes"])
        self.values = slice(sizes["codes"], self.exact + sizes["reals"])
        self._parts = [
            (leaf, where, np.array(leaf.low) if any(leaf.low) else None)
            for leaf, where in zip(self.leaves, columns, strict=True)
        ]
        self.images = [(where, leaf.image_shape) for leaf, where, _ in self._parts if leaf.kind == "image"]
        self._floating = self.dtype.kind == "f"

    @classmethod
    def of(cls, space: spaces.Space, keys: Sequence[str] | None = None, max_side: int = 96) -> "Layout":
        """The layout of `space`, or of its parts under `keys`. Text is left out."""
        found = {".".join(map(str, path)): (path, part) for path, part in _walk(space, ())}
        if keys is not None:
            for key in keys:
                if not any(_under(name, key) for name in found):
                    raise unknown("observation key", key, filter(None, found))
            found = {name: item for name, item in found.items() if any(_under(name, key) for key in keys)}
        leaves = [_leaf(path, part, max_side) for path, part in found.values() if not _is_text(part)]
        leaves = [leaf for leaf in leaves if leaf.size]
        if not leaves:
            raise InputError(f"the observation space {space} has no numbers to read; text is not read")
        return cls(leaves)

    def plotted(self) -> dict[str, int]:
        """Columns that a heatmap can show, by name: the first numbers, or if all are pixels, a few of those."""
        if not self.values.stop:
            return {f"pixel {column}": column for column in range(self.size // 8, self.size, self.size // 4)}
        names = (f"{leaf.name or 'observation'}[{index}]" for leaf in self.leaves for index in range(leaf.size))
        return dict(zip(names, range(min(self.values.stop, _MAX_PLOTTED)), strict=False))

    def rows(self, observations: Any, count: int) -> np.ndarray:
        """A new (count, size) array from a batch of `count` observations, or from one unbatched."""
        rows = np.empty((count, self.size), self.dtype)
        for leaf, where, low in self._parts:
            part = observations
            try:
                for key in leaf.path:
                    part = part[key]
                part = np.asarray(part)
                if leaf.kind == "image":
                    part = _channels_first(part.reshape(count, *leaf.shape), leaf)
                part = part.reshape(count, where.stop - where.start)
                rows[:, where] = part if low is None else part - low
            except (ValueError, LookupError, TypeError) as error:
                raise InputError(
                    f"{_title(leaf.name)} does not fit its space, of shape {tuple(leaf.shape)}: {error}"
                ) from error
        if self._floating and not np.isfinite(rows).all():
            bad = next(leaf for leaf, where, _ in self._parts if not np.isfinite(rows[:, where]).all())
            raise NotFiniteError(f"{_title(bad.name)} from the env holds NaN or infinity")
        return rows


def landmark(space: spaces.Space) -> tuple[Sequence[str | int], int]:
    """The path and the number of axes of one array in the observation. In a batch it has an axis more."""
    return next(
        (path, len(part.shape)) for path, part in _walk(space, ()) if part.shape is not None and not _is_text(part)
    )


def _title(name: str) -> str:
    return f"the observation's {name!r}" if name else "the observation"


def _under(name: str, key: str) -> bool:
    return name == key or name.startswith(f"{key}.")


def _is_text(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Text) or (space.dtype is not None and space.dtype.kind in "US")


def _walk(space: spaces.Space, path: tuple) -> Iterator[tuple[tuple, spaces.Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
            yield from _walk(part, (*path, key))
    else:
        yield path, space


def _channels_first(images: np.ndarray, leaf: Leaf) -> np.ndarray:
    if leaf.channels_last:
        images = np.moveaxis(images, -1, -3)
    return images[..., :: leaf.stride, :: leaf.stride]


def _leaf(path: tuple, space: spaces.Space, max_side: int) -> Leaf:
    low: Any
    high: Any
    if isinstance(space, spaces.Discrete):
        low, high = space.start, space.start + space.n - 1
    elif isinstance(space, spaces.MultiDiscrete):
        low, high = space.start, space.start + space.nvec - 1
    elif isinstance(space, spaces.MultiBinary):
        low, high = 0, 1
    elif isinstance(space, spaces.Box):
        low, high = space.low, space.high
    else:
        raise InputError(
            f"{_title('.'.join(map(str, path)))} is a {type(space).__name__} space, which has no fixed size. "
            "Leave it out with `keys`, or turn it into an array with `features` or an observation wrapper"
        )
    shape = tuple(map(int, space.shape or ()))
    low, high = (np.broadcast_to(bound, shape).astype(np.float64).ravel() for bound in (low, high))
    whole = np.dtype(space.dtype).kind != "f"
    classes = high - low + 1 if whole else None
    if classes is not None and classes.sum() <= _MAX_ONE_HOT:
        most = classes.max(initial=0)
        if most <= _MAX_BOX_CLASSES or not isinstance(space, spaces.Box):
            dtype = "uint8" if most <= 256 else "float32"
            return Leaf(path, "codes", shape, dtype, low.astype(int).tolist(), classes.astype(int).tolist())
    if whole and low.min() >= 0 and high.max() <= 255:
        dtype = "uint8"
    else:  # float32 holds whole numbers exactly only up to 2^24
        dtype = "float64" if whole and max(-low.min(), high.max()) > 2**24 else "float32"
    channels_last = len(shape) >= 3 and shape[-1] < shape[-3]
    sides = shape[-3:-1] if channels_last else shape[-2:]
    if len(shape) >= 2 and min(sides) >= _MIN_IMAGE_SIDE:
        stride = min(-(-max(sides) // max_side), min(sides) // _MIN_IMAGE_SIDE)
        return Leaf(path, "image", shape, dtype, channels_last=channels_last, stride=stride)
    return Leaf(path, "integers" if whole else "reals", shape, dtype)
