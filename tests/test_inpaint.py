"""Finding and repairing marks: the shipped model, its controls, and training."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import denoisenet
from denoisenet import DenoisenetError, inpaint
from denoisenet.runs import Run
from tests.helpers import SAMPLES, add_noise, psnr, read, sample, save
from tests.pins import STORED


def with_words(clean, points=20, place=(6, 30), **style):
    picture = Image.fromarray(clean)
    font = ImageFont.load_default(points)
    ImageDraw.Draw(picture).text(place, "Hold on, we", font=font, **{"fill": "white"} | style)
    return np.array(picture)


def as_jpeg(pixels):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=90)
    return np.array(Image.open(buffer))


def cracked(clean):
    """A jagged line with soft edges, down the right side."""
    rows = np.arange(0, 4 * len(clean), 24)
    columns = 3.4 * clean.shape[1] + np.random.default_rng(0).normal(0, 9, len(rows)).cumsum()
    canvas = Image.new("L", (4 * clean.shape[1], 4 * len(clean)))
    ImageDraw.Draw(canvas).line(np.stack([columns, rows], 1).ravel().tolist(), 240, 11)
    cover = np.asarray(canvas.reduce(4))[..., None] / 255
    return np.uint8(clean + cover * ((245, 240, 225) - clean))


CAT = read(SAMPLES / "cat.png")[:192, :224]
SUBTITLED = with_words(CAT, 26, stroke_width=2, stroke_fill="black")
BOTH = cracked(SUBTITLED)
WORDS, CRACK = (SUBTITLED != CAT).any(axis=2), (BOTH != SUBTITLED).any(axis=2)


def changed(mask):
    return np.mean(mask[WORDS]), np.mean(mask[CRACK])


@pytest.mark.parametrize("marked", [SUBTITLED, cracked(CAT)], ids=["subtitle", "crack"])
def test_marks_are_removed_after_jpeg(marked):
    marked, clean = as_jpeg(marked), as_jpeg(CAT)
    assert psnr(clean, inpaint(marked)) > psnr(clean, marked) + 7


def test_a_watermark_is_seen_through_and_a_mask_is_not():
    solid = with_words(CAT, 70)
    marked = np.uint8(0.6 * CAT + 0.4 * solid + 0.5)
    mask = (solid != CAT).any(axis=2)
    hidden = inpaint(marked, mask=mask)
    np.testing.assert_array_equal(hidden, inpaint(solid, mask=mask))
    seen_through = inpaint(marked)
    assert psnr(CAT, seen_through) > psnr(CAT, marked) + 6
    inside = cv2.erode(np.uint8(mask), np.ones((3, 3), np.uint8)) > 0
    true, kept, repainted = (
        cv2.Laplacian(p, cv2.CV_32F)[inside].ravel() for p in (CAT, seen_through, hidden)
    )
    assert np.corrcoef(true, kept)[0, 1] > np.corrcoef(true, repainted)[0, 1] + 0.3


def test_a_mark_too_large_for_the_finder_is_found_in_a_smaller_copy():
    crops = (picture[16:96, :128] for picture in (CAT, with_words(CAT, 26)))
    clean, marked = (np.array(Image.fromarray(crop).resize((1024, 640))) for crop in crops)
    assert psnr(clean, inpaint(marked)) > psnr(clean, marked) + 5  # 2 dB at full size alone


@pytest.mark.parametrize("name", ["astronaut", "cat", "coffee", "rocket"])
def test_a_clean_picture_comes_back_as_it_was(name):
    clean = read(SAMPLES / f"{name}.png")
    np.testing.assert_array_equal(inpaint(clean), clean)


def test_a_qr_code_still_scans_in_a_marked_picture():
    code = cv2.QRCodeEncoder.create().encode("keep me").repeat(3, axis=0).repeat(3, axis=1)
    picture = BOTH.copy()
    picture[100 : 100 + len(code), 20 : 20 + len(code)] = code[..., None]
    result, found = inpaint(picture, return_mask=True)
    assert changed(found)[0] > 0.9
    assert cv2.QRCodeDetector().detectAndDecode(result)[0] == "keep me"


def test_a_fill_has_the_grain_of_its_surroundings():
    grainy, mask = add_noise(np.full((96, 96), 120), 8), np.zeros((96, 96), bool)
    mask[25:70, 25:70] = True
    assert np.diff(inpaint(grainy, mask=mask).astype(int))[30:65, 30:65].std() == pytest.approx(
        8 * np.sqrt(2), rel=0.25
    )


@pytest.mark.parametrize(
    ("marks", "expected"), [("text", (1, 0)), (["scratches"], (0, 1)), ("dust", (0, 0))]
)
def test_marks_limits_what_is_looked_for(marks, expected):
    found = inpaint(BOTH, marks=marks, return_mask=True)[1]
    assert changed(found) == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize("grow", [0, 3])
def test_nothing_changes_outside_within(grow):
    area = np.zeros(WORDS.shape, bool)
    area[:, :101] = True
    result, found = inpaint(BOTH, within=area, grow=grow, return_mask=True)
    np.testing.assert_array_equal(result[~area], BOTH[~area])
    assert found[WORDS & area].mean() > 0.9


def test_more_sensitivity_finds_more():
    low, usual, high = (inpaint(BOTH, sensitivity=s, return_mask=True)[1] for s in (0, 0.5, 1))
    assert low.sum() < usual.sum() < high.sum()


@pytest.mark.parametrize("model", ["inpaint", STORED / "format_1/inpainter"])
def test_grow_widens_a_given_mask(model):
    dot = np.zeros(WORDS.shape, bool)
    dot[50, 60] = True
    result, used = inpaint(BOTH, model, mask=dot, grow=4, return_mask=True)
    np.testing.assert_array_equal(used, np.hypot(*np.ogrid[-50:142, -60:164]) < 4.5)
    np.testing.assert_array_equal(result, inpaint(BOTH, model, mask=used))


def test_grow_widens_a_found_mask():
    found, wider = (inpaint(BOTH, grow=grow, return_mask=True)[1] for grow in (0, 1))
    np.testing.assert_array_equal(wider, cv2.dilate(np.uint8(found), np.ones((3, 3), np.uint8)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"marks": "text,mould"}, "takes some of text,scratches,dust"),
        ({"marks": []}, "takes some of"),
        ({"sensitivity": float("nan")}, "from 0 to 1"),
        ({"grow": -1}, "whole number"),
        ({"grow": 999, "mask": WORDS}, "covers the whole image"),
        ({"within": np.ones((3, 4))}, "--within is 4x3"),
        ({"within": WORDS, "mask": WORDS}, "--within has no effect"),
        ({"model": STORED / "format_1/inpainter", "marks": "dust"}, "has no --marks"),
    ],
)
def test_a_wrong_control_is_refused(options, cause):
    with pytest.raises(DenoisenetError, match=cause):
        inpaint(BOTH, **options)


def test_the_command_takes_the_controls_and_tells_of_each_file(tmp_path, cli):
    save(tmp_path / "in/clean.png", CAT)
    save(tmp_path / "in/marked.png", BOTH)
    area = np.indices(WORDS.shape)[0] < 150
    flags = "--marks=text,scratches", "--sensitivity=0.45", "--grow=1", "--within"
    told = cli(
        "inpaint",
        tmp_path / "in",
        "--output",
        tmp_path / "out",
        *flags,
        save(tmp_path / "area.png", area),
    ).err
    options = {"marks": ["text", "scratches"], "sensitivity": 0.45, "grow": 1, "within": area}
    result, found = inpaint(BOTH, **options, return_mask=True)
    np.testing.assert_array_equal(read(tmp_path / "out/marked.png"), result)
    assert "clean.png: found nothing to repair" in told
    assert f"marked.png: repaired {100 * found.mean():.3g}% of the picture" in told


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


def ruled(clean, ink):
    picture = Image.fromarray(clean)
    for ends in np.random.default_rng(0).random((8, 4)) * (2 * picture.size):
        ImageDraw.Draw(picture).line(ends.tolist(), ink, 2)
    return np.array(picture)


@pytest.mark.parametrize("ink", ["white", "black", "#20e040"])
def test_hard_lines_in_one_ink_are_found_to_the_pixel(ink):
    marked = ruled(CAT, ink)
    lines = (marked != CAT).any(axis=2)
    result, found = inpaint(marked, return_mask=True)
    assert np.count_nonzero(found != lines) < 0.02 * np.count_nonzero(lines)
    assert psnr(CAT, result) > psnr(CAT, inpaint(marked, mask=lines)) - 1


def test_a_crack_goes_too_beside_words_in_one_ink():
    words = with_words(CAT, 26)
    marked = cracked(words)
    found = inpaint(marked, return_mask=True)[1]
    for mark in (words.astype(int) - CAT, marked.astype(int) - words):
        assert found[np.abs(mark).max(axis=2) > 40].mean() > 0.85


def test_the_print_of_a_page_stays_when_a_caption_in_its_ink_goes():
    page = np.full((320, 224, 3), 255, np.uint8)
    for top in range(40, 300, 28):
        page = with_words(page, 18, (20, top), fill="black")
    marked = np.vstack([with_words(CAT, 26, fill="black"), page])
    result = inpaint(marked)
    np.testing.assert_array_equal(result[len(CAT) :], page)
    assert psnr(CAT, result[: len(CAT)]) > psnr(CAT, marked[: len(CAT)]) + 7
