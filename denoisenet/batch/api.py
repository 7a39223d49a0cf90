"""The function that works on files."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from denoisenet.batch.masks import read_mask
from denoisenet.batch.plan import check_saving, single_job
from denoisenet.batch.work import restore_job
from denoisenet.errors import DenoisenetError
from denoisenet.inference.api import ModelLike
from denoisenet.inference.model import load
from denoisenet.inference.operation import Advance, Findings, ignore
from denoisenet.inference.stream import Treatment, options_for
from denoisenet.io import atomic
from denoisenet.io.picture import Saving


def restore_file(
    source: str | Path,
    target: str | Path,
    model: ModelLike | None = None,
    *,
    operation: str | None = None,
    mask: str | Path | ArrayLike | None = None,
    save_mask: str | Path | None = None,
    overwrite: bool = False,
    dtype: str | None = None,
    quality: int | None = None,
    crf: int | None = None,
    progress: Advance = ignore,
    **options: Any,
) -> list[Findings]:
    """Restores an image, stack or video with its metadata, as the command does.

    Returns what the operation found on each page, such as the share that it `repaired`.

    Args:
        target: Its extension picks the format.
        model: As for `denoise`. Default: the shipped model of the operation.
        operation: `"denoise"` or `"inpaint"`. Default: `"inpaint"` if there is a mask, else what
            the model was made for, else `"denoise"`.
        mask: An image file that is white where to repair, or an array as for `inpaint`.
        save_mask: Where `inpaint` writes what it repaired.
        overwrite: Replace outputs that exist.
        dtype, quality, crf: As the flags of those names.
        progress: Is called with each share of the work that is finished. They add up to about 1.
        options: The operation's other keyword arguments, such as `strength`. `within` may be a
            file too.
    """
    given = {"mask": mask, "within": options.pop("within", None)}
    files = {
        name: Path(part) for name, part in given.items() if isinstance(part, str | os.PathLike)
    }
    mask_target = Path(save_mask) if save_mask else None
    job = single_job(Path(source), Path(target), mask_target, reads=list(files.values()))
    saving = Saving(dtype, quality, crf)
    check_saving([job.target], saving)
    atomic.refuse_existing(job.target, overwrite)
    if mask_target:
        atomic.refuse_existing(mask_target, overwrite)
        if operation == "denoise":
            raise DenoisenetError("denoise has no mask to save")
        operation = operation or "inpaint"
    for name, part in given.items():
        if part is not None:
            operation = operation or "inpaint"
            options[name] = read_mask(files[name]) if name in files else np.asarray(part) != 0
    loaded = load(model or ("inpaint" if operation == "inpaint" else "denoise"))
    treatment = Treatment(loaded, options_for(loaded, operation, **options), saving)
    return restore_job(job, treatment, progress)
