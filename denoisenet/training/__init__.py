"""Presets, the training loop and its methods. `train.train` is the way in."""
