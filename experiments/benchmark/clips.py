"""Reads and writes the benchmarks' clips."""

from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np
from PIL import Image

from denoisenet.arrays import Array
from denoisenet.folders import images_in


def frames_in(folder: Path) -> list[Array]:
    return [np.asarray(Image.open(path)) for path in images_in(folder)]


def write_clip(path: Path, frames: Sequence[Array], crf: int | None = None) -> Path:
    """Lossless RGB or grey, or with a `crf` H.264 in 4:2:0."""
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = "gray" if frames[0].ndim == 2 else "rgb24"
    with av.open(path, "w") as output:
        options = {"crf": str(crf), "threads": "1"} if crf else {}
        stream = output.add_stream("libx264" if crf else "ffv1", 25, options=options)
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = "yuv420p" if crf else kind.replace("rgb24", "bgr0")
        for frame in frames:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(frame, kind)))
        output.mux(stream.encode())
    return path


def read_clip(path: Path) -> list[Array]:
    """As RGB. FFmpeg's default conversion from 4:2:0 is coarser than this one."""
    with av.open(path) as container:
        return [
            frame.reformat(format="gbrp", interpolation="BICUBIC").to_ndarray(format="rgb24")
            for frame in container.decode(video=0)
        ]
