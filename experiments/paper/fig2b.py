"""Figure 2b: each face's PSNR after inpainting against its PSNR before."""

import numpy as np

from denoisenet.metrics import psnr
from experiments.common import Result, script
from experiments.drawing import new_figure
from experiments.paper.study import Paper, restore


def draw(study: Paper) -> Result:
    marked = study.damage(study.test, "text,text+text")
    before = np.array([psnr(a, b, 255) for a, b in zip(study.test, marked, strict=True)])
    figure, numbers = new_figure(6, 5.5), {}
    axes = figure.subplots()
    ends = [before.min() - 1, max(before.max(), 30) + 1]
    axes.fill_between(ends, ends, ends[1], color="tab:green", alpha=0.12, label="Inpainting helps")
    for name, run in study.models().items():
        after = np.array(
            [psnr(a, b, 255) for a, b in zip(study.test, restore(run, marked), strict=True)]
        )
        axes.scatter(before, after, s=8, label=name)
        numbers[name] = {
            "before": before.mean(),
            "after": after.mean(),
            "share_improved": np.mean(after > before),
        }
    axes.set(xlabel="PSNR with text (dB)", ylabel="PSNR after inpainting (dB)")
    axes.legend(loc="lower right")
    return figure, numbers


if __name__ == "__main__":
    script(Paper, __file__, draw)
