"""Restores images: blind denoising and blind inpainting. Importing this loads no TensorFlow."""

from denoisenet.errors import DenoisenetError
from denoisenet.inference.api import denoise, denoise_frames, inpaint, load

__version__ = "0.1.0"
__all__ = ["DenoisenetError", "denoise", "denoise_frames", "inpaint", "load"]
