"""The methods under test. Each maps 8-bit pixels, HxW or HxWx3, to the same."""

import functools
from collections.abc import Callable

import numpy as np

import denoisenet
from denoisenet.arrays import Array, to_uint8

Method = Callable[[Array, float], Array]
"""A method that is not blind uses the second argument, the noise's sigma."""


def cbm3d(noisy: Array, sigma: float) -> Array:
    import bm3d

    return to_uint8((bm3d.bm3d_rgb if noisy.ndim == 3 else bm3d.bm3d)(noisy / 255, sigma / 255))


def _non_local_means(noisy: Array, sigma: float) -> Array:
    import cv2

    # On the raw channels: the colour variant works in Lab, and scores lower.
    return cv2.fastNlMeansDenoising(noisy, None, 0.7 * sigma, 5, 21)


def _wavelet(noisy: Array, sigma: float) -> Array:
    from skimage.restoration import denoise_wavelet

    colour = noisy.ndim == 3
    return to_uint8(
        denoise_wavelet(noisy, channel_axis=-1 if colour else None, convert2ycbcr=colour)
    )


def onnx_model(path: str) -> Method:
    """A model with the input `image` (1x3xHxW, 0 to 1, even sizes), and perhaps `sigma`."""
    import onnxruntime

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    ranks = {entry.name: len(entry.shape) for entry in session.get_inputs()}

    def run(noisy: Array, sigma: float) -> Array:
        height, width = noisy.shape[:2]
        colour = np.broadcast_to(np.atleast_3d(noisy), (height, width, 3))
        padded = np.pad(colour, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
        inputs = {"image": padded.transpose(2, 0, 1)[None] / np.float32(255)}
        if "sigma" in ranks:
            inputs["sigma"] = np.full((1,) * ranks["sigma"], sigma / 255, np.float32)
        result = session.run(None, inputs)[0][0].transpose(1, 2, 0)[:height, :width]
        return to_uint8(result if noisy.ndim == 3 else result.mean(axis=2))

    return run


def _ours(model: str, noisy: Array, sigma: float) -> Array:
    return denoisenet.denoise(noisy, model)


METHODS: dict[str, Method] = {
    "input": lambda image, sigma: image,
    "denoise": functools.partial(_ours, "denoise"),
    "denoise_fast": functools.partial(_ours, "denoise_fast"),
    "thesis_relu": functools.partial(_ours, "thesis_relu"),
    "dct": lambda image, sigma: denoisenet.denoise(image, "dct", sigma=sigma),
    "non-local means": _non_local_means,
    "wavelet": _wavelet,
    "cbm3d": lambda image, sigma: cbm3d(image, sigma),
}
