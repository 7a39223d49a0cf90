"""HEIC and AVIF: one container, with two codecs."""
