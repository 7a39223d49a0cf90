"""Finding and repairing marks: training, the controls, and exports."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import denoisenet
from denoisenet import inpaint
from denoisenet.runs import Run
from tests.helpers import SAMPLES, psnr, sample


def with_words(clean, points=20, place=(6, 30), **style):
    picture = Image.fromarray(clean)
    font = ImageFont.load_default(points)
    ImageDraw.Draw(picture).text(place, "Hold on, we", font=font, **{"fill": "white"} | style)
    return np.array(picture)


def test_training_from_a_random_start_learns_to_find_and_to_fill(tmp_path, cli):
    small = "--widths=12,16", "--patch_size=32", "--batch_size=8", "--learning_rate=0.005"
    cli("train", "--preset=inpaint", "--data", SAMPLES, "--output", tmp_path, "--steps=160", *small)
    clean = sample("cat", 128)
    marked = with_words(clean)
    mask = (marked != clean).any(axis=2)
    assert Run(tmp_path).record()["result"]["kept"]["step"] > 50
    assert psnr(clean, inpaint(marked, tmp_path, mask=mask)) > psnr(clean, marked) + 12
    odds = denoisenet.load(tmp_path).run("survey", image=marked[None] / np.float32(255))["odds"]
    assert np.median(odds[0, mask]) > np.quantile(odds[0, ~mask], 0.9)
