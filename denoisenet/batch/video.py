"""Restores one video, frame by frame, on one scale."""

import dataclasses
from collections.abc import Iterator

import av
import numpy as np

from denoisenet.batch.plan import Job
from denoisenet.errors import DenoisenetError, naming
from denoisenet.image.page import Page, Source
from denoisenet.inference.operation import Advance, Findings
from denoisenet.inference.stream import Treatment
from denoisenet.io import atomic, video
from denoisenet.io.frames import FramePixels


def restore_video(
    job: Job, treatment: Treatment, advance: Advance, finished: atomic.Hook | None
) -> list[Findings]:
    def pages() -> Iterator[Page]:
        for frame in video.read_frames(job.source):
            pixels = FramePixels(frame)
            shown = np.rot90(pixels.page.pixels, round(frame.rotation / 90))
            levels = (0, 1) if pixels.is_yuv else None
            yield dataclasses.replace(pixels.page, pixels=shown, levels=levels)

    results = treatment.restore(Source(pages, max(video.frame_count(job.source), 2)), advance)
    findings = []

    def restore(frame: av.VideoFrame) -> av.VideoFrame:
        with naming(job.source):
            restored = next(results)
        findings.append(restored.findings)
        stored = np.rot90(restored.page.pixels, -round(frame.rotation / 90))
        return FramePixels(frame).with_pixels(stored)

    try:
        with atomic.replacing(job.target, finished, job.source) as partial:
            video.transcode(job.source, job.target, partial, restore)
        return findings
    except DenoisenetError:
        raise
    except (av.FFmpegError, ValueError) as error:
        raise DenoisenetError(f"can't write {job.target}: {error}") from error
