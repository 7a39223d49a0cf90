"""Builds the training folder of the shipped models: BSDS400 and Debian's wallpaper photographs.

BUILD.md has the commands. Wallpapers are shrunk, which removes their own noise and compression.
"""

import shutil
from pathlib import Path

from absl import app, flags
from PIL import Image

_BSDS = flags.DEFINE_string(
    "bsds", None, "Folder of BSDS500's train and test images.", required=True
)
_WALLPAPERS = flags.DEFINE_string(
    "wallpapers", None, "The unpacked Debian packages.", required=True
)
_OUTPUT = flags.DEFINE_string("output", None, "Folder to make.", required=True)

_PLASMA_PHOTOS = (
    *("Autumn", "BytheWater", "ColdRipple", "ColorfulCups", "EveningGlow", "FallenLeaf"),
    *("Grey", "Kite", "OneStandsOut", "Path", "summer_1am"),
)
_LONG_SIDE = 800


def main(_: list[str]) -> None:
    share, output = Path(_WALLPAPERS.value, "usr/share"), Path(_OUTPUT.value)
    shutil.copytree(_BSDS.value, output)
    photos = [*share.glob("backgrounds/*_by_*.jpg"), *share.glob("backgrounds/mate/nature/*.jpg")]
    photos += [
        share / "wallpapers" / name / "contents/images/2560x1600.jpg" for name in _PLASMA_PHOTOS
    ]
    for index, path in enumerate(sorted(photos)):
        image = Image.open(path).convert("RGB")
        image.thumbnail((_LONG_SIDE, _LONG_SIDE), Image.Resampling.LANCZOS)
        image.save(output / f"wallpaper{index:02}.png")


if __name__ == "__main__":
    app.run(main)
