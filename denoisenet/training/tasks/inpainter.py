"""The blind inpainter: its finder and its filler learn side by side."""

import functools

import numpy as np
from keras import ops

from denoisenet.arrays import Tensor
from denoisenet.datasets.marked import marked_sample
from denoisenet.datasets.pipelines import Batch, Stream, generator, stacked
from denoisenet.models.inpainter import Inpainter
from denoisenet.models.retoucher import Retoucher
from denoisenet.runs import find_run
from denoisenet.training.mark_losses import mark_losses
from denoisenet.training.methods import InpainterSettings
from denoisenet.training.task import Task
from denoisenet.training.tasks import common

_VALIDATION_SIDE = 128


def _first_inpainter_losses(model: Inpainter, *batch: Tensor) -> Tensor:
    """For a run of format 1, whose filler takes a hard mask."""
    marked, clean, kind, _, given, chances, _ = (ops.cast(part, "float32") for part in batch)
    marked, clean = marked / 255, clean / 255
    odds, is_blind = model.find(marked), ops.cast(chances[..., :1] < 150, "float32")
    misses = ops.binary_crossentropy(ops.minimum(kind, 1), odds, from_logits=True)
    odds = ops.stop_gradient(odds)
    mask = is_blind * model.found(odds) + (1 - is_blind) * given
    error = mask * (model.fill(marked, mask, is_blind, odds) - clean)
    return ops.mean(misses, axis=(1, 2, 3)) + common.crop_rmse(error)


def make_task(settings: InpainterSettings) -> Task:
    is_first = settings.init and find_run(settings.init).interface() == "marks"
    with common.bfloat16_if_native(settings):
        model = common.starting_model(settings, Inpainter if is_first else Retoucher)
    training, validation = common.load_data(settings)

    def losses(*batch: Tensor) -> Tensor:
        if isinstance(model, Retoucher):
            return mark_losses(model, *batch)["loss"]
        return _first_inpainter_losses(model, *batch)

    held_out: Batch = stacked(
        functools.partial(marked_sample, validation, _VALIDATION_SIDE),
        common.validation_count(settings, 300),
    )(generator(settings.seed, Stream.VALIDATION))
    marked, clean = (part / np.float32(255) for part in held_out[:2])
    scores, loss = (
        common.psnr_validation(model, marked, clean),
        common.in_chunks(losses, held_out, 8),
    )

    def validate() -> dict[str, float]:
        """The loss picks the weights, as PSNR stands still until the finder is sure of a mark."""
        return {
            "validation_loss": float(loss().mean()),
            "repaired_psnr": scores()["validation_psnr"],
        }

    make_sample = functools.partial(marked_sample, training, settings.patch_size)
    stage = common.unet_stage(model, settings, make_sample, losses)
    return Task(model, [stage], validate, marked[:4], training.fingerprint(), keep_best=True)
