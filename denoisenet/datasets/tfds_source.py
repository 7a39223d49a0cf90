"""Images from TensorFlow Datasets. The only download is that of the set itself."""

import os
from collections.abc import Iterator
from typing import Any

from denoisenet.datasets.store import Plane
from denoisenet.errors import DenoisenetError
from denoisenet.image.levels import FileLevels
from denoisenet.image.page import Page


def _import_offline() -> Any:
    """Left alone, TFDS looks each set up online, and TensorFlow asks a host for credentials."""
    os.environ["NO_GCE_CHECK"] = "true"
    import tensorflow_datasets as tfds

    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    return tfds


def builder(name: str) -> Any:
    tfds = _import_offline()
    # Community sets are looked up online, and an unknown name would search them.
    if name.split("/")[0].split(":")[0] not in tfds.list_builders(with_community_datasets=False):
        raise DenoisenetError(f"TensorFlow Datasets has no set named {name!r}")
    found = tfds.builder(name, try_gcs=False)
    if "image" not in found.info.features:
        raise DenoisenetError(f"tfds:{name} has no feature named image")
    return found


def read(name: str, split: str, limit: int | None) -> Iterator[Plane]:
    """The first `limit` images of `train`, or of `test` (else `validation`)."""
    tfds = _import_offline()
    try:
        source = builder(name)
        source.download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )
    except DenoisenetError:
        raise
    except Exception as error:
        raise DenoisenetError(f"can't prepare tfds:{name}: {error}") from error
    splits = [
        s
        for s in ((split, "validation") if split == "test" else (split,))
        if s in source.info.splits
    ]
    if not splits:
        raise DenoisenetError(
            f"tfds:{name} has no {split} split; name validation images with --validation"
        )
    for example in (
        source.as_dataset(split=splits[0], shuffle_files=False)
        .take(limit or -1)
        .as_numpy_iterator()
    ):
        page = Page.plain(example["image"])
        yield Plane(page.pixels[..., page.channel_groups()[0]], *FileLevels(tuple, 1).of(page))
