"""MNIST and CIFAR10 as graphs of SLIC superpixels, made from the images."""

import gzip
import io
import struct
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from skimage.segmentation import slic

from ....base.errors import InputError
from ....graphs import Graph
from ....graphs.records import Record
from . import Loader
from .nearest import nearest_neighbours
from .own_graphs import first_share

_NEIGHBOURS = 8
_SLIC = {"mnist": (75, 0.25), "cifar10": (150, 10.0)}  # max_segments and compactness.
_EXPECTED_FILES = {
    "mnist": "MNIST's IDX files, such as train-images-idx3-ubyte.gz",
    "cifar10": "train.zip and test.zip, with a folder of images for each class",
}


def from_images(source: str, root: Path | None, share: float) -> Loader:
    """Return a loader. A fixed random tenth of the training images is the validation split."""
    if root is None:
        raise InputError(f"pass --data, with a folder that holds {_EXPECTED_FILES[source]}")

    def load(split: str) -> Iterator[Record]:
        read = _read_idx if source == "mnist" else _read_zip
        try:
            images, labels = read(root, "test" if split == "test" else "train")
        except FileNotFoundError as error:
            expected = _EXPECTED_FILES[source]
            raise InputError(f"{error.filename} is missing; expected {expected}") from None
        order = np.random.default_rng(0).permutation(len(labels)).tolist()
        held_out = max(len(order) // 10, 1)
        indices = {"train": order[held_out:], "val": order[:held_out], "test": order}[split]
        for index in first_share(indices, share):
            graph = superpixel_graph(images[index] / 255, *_SLIC[source], labels[index])
            yield Record(f"{root} ({split} image {index})", graph)

    return load


def superpixel_graph(
    image: NDArray, max_segments: int, compactness: float, label: int | str
) -> Graph:
    """Return the graph whose nodes hold mean colour and centroid, and edges their closeness."""
    requested = max_segments
    segments = slic(image, requested, compactness, start_label=0)
    while segments.max() >= max_segments:  # SLIC may give more segments than it is asked for.
        requested = int(requested * 0.9)
        segments = slic(image, requested, compactness, start_label=0)
    _, segments = np.unique(segments.ravel(), return_inverse=True)
    positions = np.indices(image.shape[:2]).reshape(2, -1) / max(image.shape[:2])
    pixels = [*image.reshape(-1, image.shape[2]).T, *positions]
    x = np.stack([np.bincount(segments, column) for column in pixels], axis=1)
    x /= np.bincount(segments)[:, None]
    edge_index, lengths = nearest_neighbours(x[:, -2:], _NEIGHBOURS)
    closeness = np.exp(-np.square(lengths / (lengths.mean(axis=1, keepdims=True) + 1e-8)))
    return Graph(x, edge_index, closeness.reshape(-1, 1), y=label)


def _read_idx(root: Path, part: str) -> tuple[NDArray, list[int]]:
    prefix = "t10k" if part == "test" else "train"
    images = gzip.decompress((root / f"{prefix}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((root / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())
    shape = struct.unpack_from(">3I", images, 4)
    return np.frombuffer(images, np.uint8, offset=16).reshape(*shape, 1), list(labels[8:])


def _read_zip(root: Path, part: str) -> tuple[NDArray, list[str]]:
    with ZipFile(root / f"{part}.zip") as archive:
        names = sorted(n for n in archive.namelist() if n.lower().endswith((".jpg", ".png")))
        images = [np.asarray(Image.open(io.BytesIO(archive.read(n))).convert("RGB")) for n in names]
    return np.stack(images), [Path(name).parent.name for name in names]
