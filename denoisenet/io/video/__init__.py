"""Video, through PyAV. This module alone does not need it."""

CONTAINERS = {
    ".mp4": "mp4",
    ".m4v": "mp4",
    ".mov": "mov",
    ".mkv": "matroska",
    ".webm": "webm",
    ".avi": "avi",
    ".mts": "mpegts",
    ".m2ts": "mpegts",
    ".ts": "mpegts",
    ".mpg": "vob",
    ".mpeg": "vob",
}
"""FFmpeg's muxer for each extension. `vob` is its name for an MPEG-2 program stream."""
VIDEO_SUFFIXES = frozenset(CONTAINERS)
