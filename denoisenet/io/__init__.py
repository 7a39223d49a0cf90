"""Reads and writes users' files so that nothing but the pixel values changes."""
