"""The shipped inpainter: one U-Net finds marks, and another repairs them."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from denoisenet.arrays import Tensor
from denoisenet.geometry import Geometry
from denoisenet.marks import CELL, HIDDEN, HOLE_RIM, LEAST_BELIEF, MARK_KINDS
from denoisenet.models.base import MASKED_SHRINK, ImageModel, Signature
from denoisenet.models.evidence import Caution, verdict
from denoisenet.models.shuffle import depth_to_space
from denoisenet.models.unet import UNet

_GUESS_RADIUS = 6
"""In cells of 2x2 pixels."""
_GUESS_LINE = 256 * np.exp(-1.6 * np.abs(np.arange(-_GUESS_RADIUS, _GUESS_RADIUS + 1)))
"""The gain cancels out. It keeps the far taps within float16, in which LiteRT stores constants."""
_GUESS_REACH = 16
_CHANNEL_SUM = np.ones((1, 1, 3, 1), np.float32)


def _doubling_kernel() -> Tensor:
    """Bilinear weights from a 3x3 neighbourhood of RGB cells to a cell's four pixels."""
    taps = np.array([[0.25, 0], [0.75, 0.75], [0, 0.25]], np.float32)
    return np.einsum("ya,xb,ij->yxiabj", taps, taps, np.eye(3, dtype=np.float32)).reshape(
        3, 3, 3, 12
    )


def _first_guess(centred: Tensor, known: Tensor) -> Tensor:
    """A mean of the known pixels nearby, in which the nearest count most. Grey if none is near."""
    sums = ops.average_pool(ops.concatenate([centred * known, known], axis=3), 2, 2)
    kernel = np.repeat(_GUESS_LINE.astype(np.float32)[:, None, None, None], 4, axis=2)
    for one_way in (kernel, kernel.swapaxes(0, 1)):
        sums = ops.depthwise_conv(sums, one_way, padding="same")
    cells = sums[..., :3] / (sums[..., 3:] + 1e-3)
    return depth_to_space(ops.conv(cells, _doubling_kernel(), padding="same"), 2)


def _enlarged(cells: Tensor, zoom: int) -> Tensor:
    return depth_to_space(ops.concatenate([cells] * zoom**2, axis=3), zoom)


@keras.saving.register_keras_serializable("denoisenet")
class Retoucher(ImageModel):
    """`find` and `fill` run apart, so that the whole picture's evidence can come between them."""

    interface = "retouch"
    half_precision_weights = True

    def __init__(
        self,
        widths: Sequence[int] = (32, 48, 80, 96),
        filler_widths: Sequence[int] = (),
        caution: Sequence[Any] = Caution(),
        **kwargs: Any,
    ) -> None:
        """`widths` are the finder's. The filler by default has its first two, and one more."""
        filler_widths = tuple(filler_widths or (*widths[:2], 4 * widths[1] // 3))
        arguments = {"widths": tuple(widths), "filler_widths": filler_widths}
        super().__init__(arguments | {"caution": tuple(caution)}, **kwargs)
        self.finder = UNet(4, 2 + len(MARK_KINDS), widths, bottom_blocks=2)
        self.filler = UNet(8, 5, filler_widths, bottom_blocks=3)
        self._caution = Caution(*caution)
        multiple = max(self.finder.multiple, self.filler.multiple, CELL)
        fill_overlap = -(-(_GUESS_REACH + self.filler.reach) // multiple) * multiple
        overlap = max(self.finder.reach, fill_overlap)
        self.geometry = Geometry(
            3, multiple, overlap=overlap, finds_marks=True, fill_overlap=fill_overlap
        )
        self.built = True

    def find(self, images: Tensor, ink: Tensor = None) -> Tensor:
        """At each pixel: the log-odds of a mark and of its opacity, and a logit for each kind.

        `ink` is Nx1x1x4: a colour, then 1 if the picture is known to have marks of exactly that.
        """
        centred = 2 * images - 1
        # Pure black and white turn on a grey level or two, too fine for a convolution to learn.
        hint = ops.relu(8 * ops.conv(ops.abs(centred), _CHANNEL_SUM) - 23)
        if ink is not None:  # below zero, the hint says how like the ink a pixel is
            distance = ops.conv(ops.abs(images - ink[..., :3]), _CHANNEL_SUM)
            hint += ink[..., 3:] * (distance / 3 - 1.5 - ops.relu(1 - 128 * distance) - hint)
        found = self.finder(ops.concatenate([centred, hint], axis=3))
        return 4 * ops.cast(found, "float32")

    def fill(self, images: Tensor, belief: Tensor, opacity: Tensor) -> Tensor:
        """Repairs the pixels in and around the marks; elsewhere the result means nothing.

        `belief` is the chance of a mark, which the filler may then see through. Where it is -1,
        the pixel is hidden: its value has no effect at all.
        """
        hidden, marked = ops.relu(-belief), ops.abs(belief)
        centred = (images - 0.5) * (2 - 2 * hidden)
        guess = _first_guess(centred, ops.square(ops.relu(1 - 2 * marked)))
        centred += hidden * guess
        towards = (guess - centred) * marked
        inputs = ops.concatenate([centred, towards, belief, opacity * ops.relu(belief)], axis=3)
        outputs = ops.cast(self.filler(inputs), "float32")
        change, repaint, gain = outputs[..., :3], outputs[..., 3:4], outputs[..., 4:]
        return 0.5 * (centred * (1 + gain) + towards * (1 + repaint) + change) + 0.5

    def survey(self, image: Tensor, ink: Tensor = None) -> dict[str, Tensor]:
        """Each pixel's `odds` and `opacity`, and each cell's `peaks` of those odds and `kinds`."""
        found = self.find(image, ink)
        odds, pairs = found[..., :1], ops.average_pool(found, 2, 2)
        weights = ops.sigmoid(pairs[..., :1]) + 1e-4
        kinds, weights = (
            ops.average_pool(part, CELL // 2, CELL // 2) for part in (pairs * weights, weights)
        )
        return {
            "odds": odds,
            "opacity": ops.sigmoid(found[..., 1:2]),
            "peaks": ops.max_pool(odds, CELL, CELL),
            "kinds": ops.softmax(kinds[..., 2:] / weights),
        }

    def judge(self, peaks: Tensor, kinds: Tensor, wanted: Tensor) -> dict[str, Tensor]:
        return {"shift": verdict(peaks, kinds, wanted, self._caution)}

    def signatures(self) -> dict[str, Signature]:
        def repair(image: Tensor, belief: Tensor, opacity: Tensor) -> dict[str, Tensor]:
            return {"restored": self.fill(image, belief, opacity)}

        rgb, plane, kinds = ((1, None, None, depth) for depth in (3, 1, len(MARK_KINDS)))
        wanted = (1, 1, 1, len(MARK_KINDS))
        return {
            "survey": Signature(self.survey, {"image": rgb}),
            # The same again, so that LiteRT need not plan its memory anew for each scale.
            "survey_small": Signature(self.survey, {"image": rgb}),
            "survey_ink": Signature(self.survey, {"image": rgb, "ink": (1, 1, 1, 4)}),
            "judge": Signature(self.judge, {"peaks": plane, "kinds": kinds, "wanted": wanted}),
            "repair": Signature(repair, {"image": rgb, "belief": plane, "opacity": plane}),
        }

    def restore(self, tiles: Tensor) -> Tensor:
        """All steps in one graph, for export. As `Inpainter.restore`, with the tile as the whole
        picture. It searches at one scale, and adds no grain.
        """
        images, given = ops.split(tiles, [3], axis=3)
        seen = self.survey(images)
        shift = self.judge(seen["peaks"], seen["kinds"], 1.0)["shift"]
        belief = ops.relu(-given) * ops.sigmoid(seen["odds"] + _enlarged(shift, CELL))
        beside = ops.maximum(*(ops.max_pool(belief, size, 1, "same") for size in ((1, 3), (3, 1))))
        found = ops.cast(beside > LEAST_BELIEF, "float32")
        mask = found + ops.relu(given)
        filled = self.fill(images, belief + HIDDEN * ops.relu(given), seen["opacity"])
        return ops.concatenate([images * (1 - mask) + filled * mask, mask], axis=3)

    def restore_masked(self, images: Tensor, mask: Tensor) -> Tensor:
        """The insides of wide holes come from a smaller copy."""
        known = 1 - mask
        weights = ops.average_pool(known, MASKED_SHRINK, MASKED_SHRINK)
        small = ops.average_pool(images * known, MASKED_SHRINK, MASKED_SHRINK) / ops.maximum(
            weights, 1e-3
        )
        holes = ops.cast(weights < 1e-3, "float32")
        small += holes * (self.fill(small, HIDDEN * holes, holes) - small)
        blurred = ops.average_pool(_enlarged(small, MASKED_SHRINK), MASKED_SHRINK + 1, 1, "same")
        core = -ops.max_pool(-mask, 2 * HOLE_RIM + 1, 1, "same")
        rim, images = mask - core, images * known + blurred * core
        return images + rim * self.fill(images, HIDDEN * rim, rim)
