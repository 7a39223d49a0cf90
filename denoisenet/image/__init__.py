"""Pixels in memory: pages, the shapes of arrays, levels and gaps. NumPy and SciPy only."""
