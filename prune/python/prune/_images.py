"""Arrays and batches, as one array of images with their labels."""

import heapq
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import count
from typing import Any

import numpy as np

MOST_IMAGES = 5000
MOST_BYTES = 2 << 30
# Batches that have no length may never end.
MOST_READ_OF_ENDLESS = 100_000
IMAGE_KEYS = ("image", "images", "img", "pixel_values")
LABEL_KEYS = ("label", "labels", "target")


def to_array(values: Any) -> Any:
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        return (values.float() if values.is_floating_point() else values).numpy()
    return np.asarray(values)


def split_batch(batch: Any) -> tuple[Any, Any]:
    """Its images, and its labels if it has a whole number for each image."""
    if isinstance(batch, Mapping):
        images, labels = (
            next((batch[key] for key in keys if key in batch), None)
            for keys in (IMAGE_KEYS, LABEL_KEYS)
        )
        if images is None:
            raise ValueError(f"a batch has the keys {list(batch)}, and none of {IMAGE_KEYS}")
    elif isinstance(batch, tuple | list):
        images, labels = batch[0], batch[1] if len(batch) > 1 else None
    else:
        images, labels = batch, None
    if isinstance(images, tuple | list):  # As the loaders of detectors give them.
        images = np.stack([to_array(image) for image in images])
    images = to_array(images)
    if images.dtype.kind not in "biuf" or not 2 <= images.ndim <= 4:
        raise ValueError(f"a batch must be numbers of the shape NxCxHxW, not {images.shape}")
    if not hasattr(labels, "shape"):
        is_flat = isinstance(labels, tuple | list) and all(isinstance(x, int) for x in labels)
        labels = labels if is_flat else None
    labels = None if labels is None else to_array(labels)
    if labels is None or labels.dtype.kind not in "iu" or labels.size != len(images):
        return images, None
    return images, labels.ravel()


def rank_of(position: Any) -> Any:
    """The images of the lowest ranks are spread evenly, however many there turn out to be."""
    return position * (5**0.5 - 1) / 2 % 1


def spread(total: int, most: int) -> Any:
    return np.sort(np.argsort(rank_of(np.arange(total)))[:most])


def thinned(batches: Any, most: int) -> tuple[Iterable[Any], Iterator[int]]:
    """With the positions of their images. A DataLoader loads only those that may be kept."""
    data = sys.modules.get("torch.utils.data")
    is_plain = data and getattr(type(batches), "__iter__", None) is data.DataLoader.__iter__
    if not data or not is_plain or isinstance(batches.dataset, data.IterableDataset):
        return batches, count()
    if not batches.batch_size or not isinstance(batches.sampler, Sized):
        return batches, count()
    if len(batches.sampler) <= most:
        return batches, count()
    indices = [index for batch in batches.batch_sampler for index in batch]
    positions = spread(len(indices), most).tolist()
    kept = ("batch_size", "num_workers", "collate_fn", "worker_init_fn", "multiprocessing_context")
    loader = data.DataLoader(
        batches.dataset,
        sampler=[indices[position] for position in positions],
        **{name: getattr(batches, name) for name in kept},
    )
    # A dataset may give several images for each index.
    return loader, (positions[k] if k < most else len(indices) + k for k in count())


class Sampler:
    """Takes at most so many images, from throughout. Each input gets the same ones."""

    def __init__(self, most: int | None, keeps_bytes: bool) -> None:
        if most is not None and most < 1:
            raise ValueError(f"max_images must be at least 1, not {most}")
        self._most = most
        self._keeps_bytes = keeps_bytes

    def read(self, images: Any) -> tuple[Any, list[int]]:
        """The labels are empty unless every image has one."""
        is_pair = isinstance(images, tuple) and len(images) == 2 and np.ndim(images[1]) == 1
        if hasattr(images, "shape") or is_pair:
            values, labels = self._from_array(*split_batch(images))
        elif hasattr(images, "__getitem__") and not hasattr(images, "__iter__"):
            raise ValueError("this is a dataset of single images: give a DataLoader of it")
        else:
            values, labels = self._from_batches(images)
        if len(values) == 0:
            raise ValueError("there are no images")
        return values, labels if labels and min(labels) >= 0 else []

    def _type_for(self, values: Any) -> Any:
        return np.uint8 if self._keeps_bytes and values.dtype == np.uint8 else np.float32

    def _from_array(self, values: Any, labels: Any) -> tuple[Any, list[int]]:
        self._most = self._most or MOST_IMAGES
        kept = spread(len(values), self._most) if len(values) > self._most else slice(None)
        array = np.ascontiguousarray(values[kept], self._type_for(values))
        return array, [] if labels is None else labels[kept].tolist()

    def _from_batches(self, given: Any) -> tuple[Any, list[int]]:
        batches, positions = thinned(given, self._most or MOST_IMAGES)
        kept: list[tuple[float, int, int, Any]] = []  # A heap, with the next to go on top.
        for read, (image, label) in enumerate(self._each_image(batches)):
            self._most = self._most or min(MOST_IMAGES, max(MOST_BYTES // image.nbytes, 1))
            if read == max(MOST_READ_OF_ENDLESS, self._most) and not isinstance(given, Sized):
                message = f"the batches have no length, so only their first {read} images are read"
                warnings.warn(message, stacklevel=5)
                break
            position = next(positions)
            heapq.heappush(kept, (-rank_of(position), position, label, image))
            if len(kept) > self._most:
                heapq.heappop(kept)
        if not kept:
            return [], []
        kept.sort(key=lambda one: -one[1])
        labels = [one[2] for one in reversed(kept)]
        array = np.empty((len(kept), *kept[0][3].shape), kept[0][3].dtype)
        for index in range(len(array)):
            array[index] = kept.pop()[3]  # Each is freed as it is copied.
        return array, labels

    def _each_image(self, batches: Iterable[Any]) -> Iterator[tuple[Any, int]]:
        shape, dtype = None, None
        for values, labels in map(split_batch, batches):
            shape, dtype = shape or values.shape[1:], dtype or self._type_for(values)
            if values.shape[1:] != shape:
                raise ValueError(f"images of the shape {values.shape[1:]} follow some of {shape}")
            for index, image in enumerate(values):
                yield image.astype(dtype), -1 if labels is None else int(labels[index])
