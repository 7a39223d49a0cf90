"""The shipped models, and runs that earlier releases stored, keep their pixels."""

import numpy as np
import pytest

from tests import pins

RUNS = sorted(pins.STORED.glob("*/*"))


@pytest.mark.parametrize("name", pins.shipped_names())
def test_a_shipped_model_gives_its_pinned_pixels(name):
    results, pinned = pins.shipped_results(name), np.load(pins.SHIPPED_PINS)
    pins.assert_pinned(results, pinned, f"{name}.", int8=name.startswith("denoise"))


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
def test_a_stored_run_gives_its_pinned_pixels(run):
    pins.assert_pinned(pins.stored_results(run), np.load(run / "pins.npz"))
