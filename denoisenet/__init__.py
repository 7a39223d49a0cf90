"""Restores images: blind denoising and blind inpainting. Importing this loads no TensorFlow."""

from denoisenet.batch.api import restore_file
from denoisenet.errors import DenoisenetError
from denoisenet.inference.api import denoise, denoise_frames, inpaint
from denoisenet.inference.model import load

__version__ = "0.1.0"
__all__ = ["DenoisenetError", "denoise", "denoise_frames", "inpaint", "load", "restore_file"]
