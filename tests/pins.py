"""What each model is asked, and what it answered when it was pinned.

After a shipped model's weights change, `python -m tests.pins` pins the shipped models anew. The
pins under `stored/` were made by the release that wrote those runs, and never move.
"""

from pathlib import Path

import numpy as np

import denoisenet
from tests.helpers import ROOT, add_noise, read, sample

SHIPPED_PINS = Path(__file__).with_name("shipped_pins.npz")
STORED = Path(__file__).with_name("stored")
SIZE = (20, 16)


def denoised(model, **options):
    colour = add_noise(sample(size=SIZE))
    stack = np.stack([add_noise(sample(size=SIZE, grey=True), seed=seed) for seed in (1, 2)])
    gaps = colour / np.float32(4) - 20
    gaps[3:6, 4:9] = np.nan
    return {
        "colour": denoisenet.denoise(colour, model, **options),
        "stack": denoisenet.denoise(stack * np.uint16(3) + 900, model, strength=0.7, **options),
        "gaps": denoisenet.denoise(gaps, model, **options),
    }


def inpainted(model, size=(48, 64)):
    marked = read(ROOT / "data/marked.png")[100 : 100 + size[0], 100 : 100 + size[1]]
    mask = np.eye(*size, dtype=bool)
    mask[2:18, 1:15] = True
    return {
        "found": denoisenet.inpaint(marked, model),
        "masked": denoisenet.inpaint(marked, model, mask=mask),
        "grey": denoisenet.inpaint(marked[..., 1], model, mask=mask),
    }


def stored_results(folder):
    if folder.name == "inpainter":
        return inpainted(folder)
    return denoised(folder) | inpainted(folder, SIZE)


def shipped_results(name):
    if name == "inpaint":
        return inpainted(name)
    return denoised(name, sigma=25 if name == "dct" else None)


def shipped_names():
    return [*sorted(path.parent.name for path in ROOT.glob("denoisenet/weights/*/run.json")), "dct"]


def assert_pinned(results, pins, prefix="", *, int8=False):
    """Another processor may round a few samples the other way. In int8, that spreads."""
    for key, result in results.items():
        pinned = pins[prefix + key]
        assert (result.shape, result.dtype) == (pinned.shape, pinned.dtype), key
        np.testing.assert_array_equal(np.isnan(result), np.isnan(pinned), key)
        error = np.nan_to_num(np.abs(result.astype(float) - pinned))
        if int8:
            assert error.mean() < 0.015 * np.nanstd(pinned), key
        else:
            assert error.max() <= 1, key
            assert np.mean(error > 0.01) < 0.01, key


if __name__ == "__main__":
    results = {name: shipped_results(name) for name in shipped_names()}
    np.savez_compressed(
        SHIPPED_PINS, **{f"{n}.{key}": r for n in results for key, r in results[n].items()}
    )
