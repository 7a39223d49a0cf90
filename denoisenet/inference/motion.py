"""Finds how one frame's scene has moved in another, and moves it back. This loads OpenCV."""

import functools
from typing import NamedTuple

import cv2
import numpy as np

from denoisenet.arrays import Array

MAX_SIDE = 32000
"""OpenCV's `remap` holds coordinates in 16 bits."""
_PATCH = 8
_PROBES = 400
_STILL = 0.06
"""Less motion than this many pixels of a guide is the flow's own error."""


class Motion(NamedTuple):
    flow: Array
    """HxWx2, for a guide: how far right and down each pixel lies in the other frame."""
    is_fixed: bool
    """Whether the camera stood still."""

    def inverse(self) -> "Motion":
        return self._replace(flow=-moved(self.flow, -self.flow))


def shrunk(values: Array, factor: int) -> Array:
    """The means of squares."""
    size = (max(side // factor, 1) for side in values.shape[1::-1])
    return cv2.resize(values, tuple(size), interpolation=cv2.INTER_AREA)


def enlarged(values: Array, shape: tuple[int, ...]) -> Array:
    return cv2.resize(values, shape[1::-1], interpolation=cv2.INTER_LINEAR)


def blurred(values: Array, radius: float) -> Array:
    side = 2 * int(2 * radius + 1) + 1
    return cv2.GaussianBlur(values, (side, side), radius)


def guide_of(luma: Array) -> Array:
    """8 bits for the flow to follow, which a fade or a small lamp does not change."""
    luma = blurred(luma, 0.4)
    step = 1 + int((luma.size / 2000) ** 0.5)
    probes = np.sort(luma[::step, ::step], axis=None)
    inner = probes[len(probes) // 50 : len(probes) - len(probes) // 50]
    gain = 50 / max(float(inner.std()), 0.5)
    return cv2.addWeighted(luma, gain, luma, 0, 128 - gain * float(inner.mean()), dtype=cv2.CV_8U)


@functools.lru_cache(maxsize=4)
def _grid(height: int, width: int) -> Array:
    return np.dstack(np.meshgrid(*(np.arange(n, dtype=np.float32) for n in (width, height))))


def _sources(flow: Array, shape: tuple[int, ...]) -> Array:
    """HxWx2: for each pixel of a picture of that shape, its column and row in the other frame."""
    grid = _grid(*shape[:2])
    if flow.shape == grid.shape:
        return grid + flow
    found = enlarged(flow * np.float32(shape[0] / len(flow)), shape)
    found += grid
    return found


def moved(values: Array, flow: Array, method: int = cv2.INTER_LINEAR) -> Array:
    """The other frame's `values`, at any resolution, as they lie in this frame."""
    if not flow.any():
        return values
    places = _sources(flow, values.shape)
    return cv2.remap(values, places, None, method, borderMode=cv2.BORDER_REPLICATE)


def moved_map(known: Array, flow: Array) -> Array:
    """As `moved`, but 0 where the place lies outside the other frame."""
    return cv2.remap(known, _sources(flow, known.shape), None, cv2.INTER_LINEAR)


def _cameras_flow(flow: Array) -> Array:
    """The motion that most of the picture shares."""
    grid, step = _grid(*flow.shape[:2]), 1 + int((flow.size / 2 / _PROBES) ** 0.5)
    probes = slice(step // 2, None, step) if step < min(flow.shape[:2]) else slice(None)
    here, shift = (part[probes, probes].reshape(-1, 2) for part in (grid, flow))
    matrix, _ = cv2.estimateAffine2D(here, here + shift, None, cv2.RANSAC, 0.25, 60)
    shared = np.zeros_like(flow) if matrix is None else cv2.transform(grid, matrix - np.eye(2, 3))
    return shared * (cv2.norm(shared, cv2.NORM_L1) > _STILL * shared.size)


def motion_between(guide: Array, other: Array, *, refined: bool) -> Motion:
    """Noise shakes a dense flow, so the camera's motion replaces it wherever that fits as well."""
    if min(guide.shape) < 2 * _PATCH:
        return Motion(np.zeros((*guide.shape, 2), np.float32), False)
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    search.setPatchSize(_PATCH)
    search.setGradientDescentIterations(8)
    search.setVariationalRefinementAlpha(20)
    search.setVariationalRefinementIterations(5 * refined)
    dense = search.calc(guide, other, None)  # type: ignore[call-overload]
    shared, other = _cameras_flow(dense), other.astype(np.float32)
    dense_misfit, shared_misfit = (
        blurred(np.square(moved(other, flow, cv2.INTER_CUBIC) - guide), 3) + 0.1
        for flow in (dense, shared)
    )
    share = np.clip(4 * (shared_misfit / dense_misfit - 1.06), 0, 1)
    return Motion(shared + (dense - shared) * cv2.merge([share, share]), not shared.any())
