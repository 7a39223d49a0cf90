"""Figure 2.2: an image with and without noise."""

from experiments.common import Result, mean_psnr, sample, script
from experiments.drawing import new_figure, picture_grid
from experiments.thesis.study import Thesis


def draw(study: Thesis) -> Result:
    clean = sample("astronaut")[None]
    noisy = study.damage(clean, "gauss:25")
    figure, psnr = new_figure(8, 4.3), mean_psnr(clean, noisy)
    picture_grid(
        figure, [[("Clean", clean[0]), (f"Gaussian noise, sigma 25: {psnr:.2f} dB", noisy[0])]]
    )
    return figure, {"psnr": psnr}


if __name__ == "__main__":
    script(Thesis, __file__, draw)
