"""Which pages are each other's neighbours, and a window that slides over them."""

import collections
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TypeVar

from denoisenet.image.page import Axis

T = TypeVar("T")


def _axis(axes: Sequence[Axis]) -> tuple[int, int]:
    """The stride of the axis to follow, and its size, which is 0 where it has no end."""
    kinds = [axis.kind for axis in axes]
    for kind in ("time", "depth", "other"):
        if kind in kinds:
            at = kinds.index(kind)
            return math.prod(axis.size for axis in axes[at + 1 :]), axes[at].size if at else 0
    return 1, 1 if axes else 0


def windows(
    items: Iterator[T], axes: Sequence[Axis], before: int, after: int
) -> Iterator[tuple[T, dict[int, T]]]:
    """Each page's item, and its neighbours' by their distance. It reads no further than those."""
    stride, size = _axis(axes)
    past: collections.deque[T] = collections.deque(maxlen=before * stride)
    coming: collections.deque[T] = collections.deque()
    for index in itertools.count():
        coming.extend(itertools.islice(items, 1 + after * stride - len(coming)))
        if not coming:
            return
        place = index // stride % size if size else index // stride
        yield (
            coming[0],
            {
                step: (past if step < 0 else coming)[step * stride]
                for step in range(-min(before, place), after + 1)
                if step and step * stride < len(coming) and (not size or place + step < size)
            },
        )
        past.append(coming.popleft())
