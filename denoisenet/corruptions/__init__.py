"""Synthetic damage, and the `--noise` text that names it."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

from numpy.random import Generator

from denoisenet.arrays import Array
from denoisenet.corruptions import blind, cameras, noise, overlays
from denoisenet.errors import DenoisenetError

Corruption = Callable[[Array, Generator], Array]


class _Kind(NamedTuple):
    apply: Callable[..., Array]
    lowest: float | None = None  # None: the kind takes no level
    highest: float = math.inf


_KINDS = {
    "gauss": _Kind(noise.gaussian, 0, 255),
    "poisson": _Kind(noise.poisson, 0.1, 1e6),
    "speckle": _Kind(noise.speckle, 0, 10),
    "impulse": _Kind(noise.impulse, 0, 1),
    "correlated": _Kind(noise.correlated, 0, 255),
    "columns": _Kind(noise.stripes, 0, 255),
    "rows": _Kind(functools.partial(noise.stripes, rows=True), 0, 255),
    "camera": _Kind(cameras.developed, 0, 255),
    "jpeg": _Kind(noise.jpeg, 0, 255),
    "text": _Kind(
        functools.partial(overlays.overlay, shape=functools.partial(overlays.lettering, plain=True))
    ),
    "scratch": _Kind(functools.partial(overlays.overlay, shape=overlays.scratches)),
    "dust": _Kind(functools.partial(overlays.overlay, shape=overlays.dust)),
    "any": _Kind(blind.any_noise),
}


def parse_range(text: str) -> tuple[float, float]:
    """`25` or `10-50`. Anything else gives NaN, which fails every check of bounds."""
    try:
        low, high = map(float, text.split("-") if "-" in text else (text, text))
    except ValueError:
        low = high = math.nan
    return low, high


def _parse_term(term: str) -> Corruption:
    name, colon, level = (part.strip() for part in term.lower().partition(":"))
    if name not in _KINDS:
        raise DenoisenetError(f"unknown noise {name!r}; choose from {', '.join(_KINDS)}")
    kind = _KINDS[name]
    if not colon:
        return kind.apply
    if kind.lowest is None:
        raise DenoisenetError(f"the noise {name!r} takes no level")
    low, high = parse_range(level)
    if not kind.lowest <= low <= high <= kind.highest:
        raise DenoisenetError(
            f"{term.strip()!r} needs a level, or a range LOW-HIGH, "
            f"from {kind.lowest:g} to {kind.highest:g}"
        )
    return lambda image, rng: kind.apply(image, rng, rng.uniform(low, high))


def parse(spec: str) -> Corruption:
    """Builds damage from text such as `gauss:25`, `poisson:10-60+columns:5` or `text,scratch`.

    `+` applies one kind after another; `,` picks one alternative for each image. The result is
    clipped to the range of black and white, widened to that of the image.
    """
    alternatives = [[_parse_term(term) for term in chain.split("+")] for chain in spec.split(",")]

    def corrupt(image: Array, rng: Generator) -> Array:
        low, high = min(0, image.min()), max(1, image.max())
        for step in alternatives[rng.integers(len(alternatives))]:
            image = step(image, rng)
        return image.clip(low, high).astype("float32")

    return corrupt
