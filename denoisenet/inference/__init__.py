"""One path for every model: scale, tile, run, and restore the type."""
