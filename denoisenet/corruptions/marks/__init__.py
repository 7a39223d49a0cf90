"""Marks as they reach a file, for training the inpainter.

A painter takes an RGB image and a generator. It returns the marked image, and the marks' opacity
as an HxW array. One call paints one family: marks that share a cause, a colour and a scale.
"""
