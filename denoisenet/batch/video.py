"""Restores one video, frame by frame, on one scale."""

import dataclasses

import av
import numpy as np

from denoisenet.batch.plan import Job
from denoisenet.batch.work import Treatment
from denoisenet.errors import DenoisenetError, naming
from denoisenet.image.levels import FileLevels, Levels
from denoisenet.inference.restorer import Advance
from denoisenet.io import atomic, video
from denoisenet.io.frames import FramePixels


def restore_video(
    job: Job, treatment: Treatment, advance: Advance, finished: atomic.Hook | None
) -> int:
    """Returns the number of frames."""
    expected = video.frame_count(job.source)
    levels = FileLevels(
        lambda: (FramePixels(f).page for f in video.read_frames(job.source)), max(expected, 2)
    )

    def restore(frame: av.VideoFrame) -> av.VideoFrame:
        with naming(job.source):
            pixels = FramePixels(frame)
        span = Levels(0, 1) if pixels.is_yuv else levels.of(pixels.page)
        turns = round(frame.rotation / 90)  # a mask lines up with the picture as it is shown
        shown = dataclasses.replace(pixels.page, pixels=np.rot90(pixels.page.pixels, turns))
        with naming(job.source):
            restored, _ = treatment.apply(shown, span, lambda share: advance(share / expected))
        return pixels.with_pixels(np.rot90(restored.pixels, -turns))

    try:
        with atomic.replacing(job.target, finished, job.source) as partial:
            return video.transcode(job.source, job.target, partial, restore)
    except DenoisenetError:
        raise
    except (av.FFmpegError, ValueError) as error:
        raise DenoisenetError(f"can't write {job.target}: {error}") from error
