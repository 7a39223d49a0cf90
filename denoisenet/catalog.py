"""From a model's name to a description of it, which is small and can be pickled."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from denoisenet.baselines import DCT_GEOMETRY
from denoisenet.errors import DenoisenetError
from denoisenet.geometry import Geometry
from denoisenet.runs import SHIPPED, Run, find_run, shipped_names

if TYPE_CHECKING:
    from denoisenet.models.base import ImageModel

_DCT = "dct"
_SUMMARIES = {
    "denoise": "Noise of any kind and level (the default of denoise)",
    "denoise_fast": "The same in two thirds of the time, and a little less well",
    "inpaint": "Text, stamps, cracks, scratches and dust (the default of inpaint)",
    "thesis_relu": "Groenbroek's patch MLP, for Gaussian noise of sigma 25",
    _DCT: "Yu and Sapiro's DCT baseline; needs --sigma",
}


@dataclass(frozen=True)
class Description:
    interface: str
    """Names the model's signatures and what they mean, and so picks the operation that runs it."""
    geometry: Geometry
    run: Run | None = None
    sigma: float | None = None
    """The DCT has this in place of a run."""
    version: int = 0
    """Changes when the stored model does."""

    @property
    def is_fast(self) -> bool:
        """Who picks this model wants speed, in the work around it too."""
        return self.run is not None and self.run.folder == (SHIPPED / "denoise_fast").resolve()

    def runtime(self, device: str) -> tuple[str, Path | float | None]:
        """The name of the runtime for `device`, and what that is to open."""
        if self.run and device == "gpu":
            return "keras", self.run.keras_file
        if device != "cpu":
            raise DenoisenetError(f"this model can't run on the device {device!r}")
        return ("litert", self.run.litert_file) if self.run else (_DCT, self.sigma)

    def keras_model(self) -> "ImageModel":
        """The same function in Keras. This loads TensorFlow."""
        from denoisenet.models.dct import Dct
        from denoisenet.models.saving import load_model

        return load_model(self.run.keras_file) if self.run else Dct(self.sigma or 0)


def describe(model: str | Path, sigma: float | None = None) -> Description:
    """A shipped model's name, a run folder, or `"dct"` with its `sigma`."""
    if model == _DCT:
        if sigma is None or not 0 < sigma < math.inf:
            raise DenoisenetError(
                "the model dct needs --sigma, a positive noise level in 8-bit grey levels"
            )
        return Description("plain", DCT_GEOMETRY, sigma=float(sigma))
    refuse_sigma(sigma)
    run = Run(find_run(model, also=[_DCT]).folder.resolve())
    version = run.record_file.stat().st_mtime_ns
    return Description(run.interface(), run.geometry(), run, version=version)


def refuse_sigma(sigma: float | None) -> None:
    if sigma is not None:
        raise DenoisenetError("only the model dct takes --sigma")


def summaries() -> dict[str, str]:
    """What each model that has a name is for."""
    return {
        name: _SUMMARIES.get(name)
        or f"Trained with the preset {find_run(name).record()['settings']['preset']}"
        for name in (*shipped_names(), _DCT)
    }
