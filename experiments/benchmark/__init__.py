"""Quality, speed and memory beside other denoisers."""
