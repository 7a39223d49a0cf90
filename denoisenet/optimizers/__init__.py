"""Keras optimizers. They work with any model and any Keras backend."""

from denoisenet.optimizers.rprop import Rprop, RpropDecay
from denoisenet.optimizers.soap import Soap

__all__ = ["Rprop", "RpropDecay", "Soap"]
