"""Mask files as binary arrays of one size."""

from __future__ import annotations

import os
import warnings
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from .._extras import require
from .._sklearn import validate_params
from ._folders import find_images
from ._reading import is_deep, open_image

if TYPE_CHECKING:
    from PIL.Image import Image

_SPECK = 0.01  # Share of the largest piece's area under which a piece is dropped.
_MAX_LABEL = 31  # An image with no brighter pixel looks black, so its values are labels.
_MAX_LEVELS = 64  # With more, an image is a smooth map.


@validate_params(
    {"path": [str, os.PathLike], "size": [Integral, "array-like"], "invert": ["boolean"]},
    prefer_skip_nested_validation=True,
)
def load_masks(
    path: str | os.PathLike[str], size: int | tuple[int, int], *, invert: bool = False
) -> np.ndarray:
    """Read a folder of masks, each cropped to its object and stretched to one size.

    The object is the opaque part of an image that has a transparent part, and the bright part
    of any other; in a map of labels or flat colours, it is all but the darkest. Pieces under
    1% of the largest one's area are dropped, since one stray pixel would otherwise move the crop.

    Parameters
    ----------
    path : str or path-like
        The folder, searched to any depth. Hidden files and files without an image extension
        are left out.
    size : int or (int, int)
        The side of the result, or its height and width.
    invert : bool, default=False
        Take the dark part as the object, for masks drawn on white. It does not affect an image
        that has a transparent part.

    Returns
    -------
    ndarray of shape (n_masks, height, width) and dtype uint8
        1 on the object and 0 elsewhere, in the order of the sorted file names.

    Raises
    ------
    ValueError
        If the folder holds no image, or if a mask is empty, corrupt or oversized.
    """
    shape = np.repeat(size, 2) if isinstance(size, Integral) else np.asarray(size)
    if shape.shape != (2,) or shape.dtype.kind not in "iu" or shape.min() < 1:
        raise ValueError(f"size must be a positive integer or a pair of them, got {size!r}.")
    files = list(find_images(Path(path).expanduser()))
    if not files:
        raise ValueError(f"Found no images in '{os.fspath(path)}'.")

    pil = require("PIL.Image", "image")
    height, width = shape.tolist()
    masks = np.empty((len(files), height, width), dtype=np.uint8)
    for index, file in enumerate(files):
        mask = _find_object(open_image(file), invert)
        if not mask.any():
            raise ValueError(f"The mask '{file}' is empty.")
        if mask[[0, -1]].all() and mask[:, [0, -1]].all() and not mask.all():
            warnings.warn(
                f"The object in '{file}' covers the whole border. "
                f"If that is the background, pass invert={not invert}, or make it transparent.",
                stacklevel=3,
            )
        cropped = pil.fromarray(_crop(mask).astype(np.float32))
        masks[index] = np.asarray(cropped.resize((width, height), pil.Resampling.BOX)) >= 0.5
        if not masks[index].any():
            raise ValueError(f"The mask '{file}' is too thin to show at {height}x{width}.")
    return masks


def _find_object(picture: Image, invert: bool) -> np.ndarray:
    if picture.has_transparency_data and not is_deep(picture):
        picture = picture.convert("RGBA")
        opaque = _bright(np.asarray(picture.getchannel("A")))
        if not opaque.all():
            inside = _inside_margin(picture, opaque)
            return opaque if inside is None else _find_object(inside, invert)
    if is_deep(picture) or picture.mode == "L":
        bands = [picture]
    else:
        colours = picture.convert("RGB")
        blank_palette = picture.mode == "P" and colours.getbbox() is None  # It hides labels.
        bands = [picture] if blank_palette else list(colours.split())
    planes = [np.nan_to_num(np.asarray(band)) for band in bands]
    # The channel that stands out most, since luminance would lose an object painted in pure blue.
    contrast = np.maximum.reduce([x.max() - x if invert else x - x.min() for x in planes])
    if not contrast.any():  # One colour: all object, or none.
        return np.full(contrast.shape, any(plane.any() for plane in planes) != invert)
    return _bright(contrast - contrast.min())


def _inside_margin(picture: Image, opaque: np.ndarray) -> Image | None:
    """The opaque part, if it is a rectangle that holds a mask: one colour all round, and more."""
    if not opaque.any():
        return None
    rows, columns = ndimage.find_objects(opaque.view(np.uint8))[0]
    inside = picture.crop((columns.start, rows.start, columns.stop, rows.stop)).convert("RGB")
    differs = (np.asarray(inside) != inside.getpixel((0, 0))).any(axis=2)
    has_ground = not (differs[[0, -1]].any() or differs[:, [0, -1]].any())
    return inside if opaque[rows, columns].all() and has_ground and differs.any() else None


def _bright(values: np.ndarray) -> np.ndarray:
    peak = values.max()
    # Half way up, which JPEG ringing stays under and a soft edge crosses at its middle.
    bright, marked = values >= peak / 2, values > 0
    if peak == 0 or (peak <= _MAX_LABEL and values.dtype.kind != "f"):
        return marked
    return marked if (marked != bright).any() and _has_flat_levels(values) else bright


def _has_flat_levels(values: np.ndarray) -> bool:
    """Whether every value fills a 3 x 3 square somewhere, as labels do and noise does not."""
    levels = np.unique(values)
    if len(levels) > _MAX_LEVELS:
        return False
    flat = ndimage.minimum_filter(values, 3) == ndimage.maximum_filter(values, 3)
    return len(np.unique(values[flat])) == len(levels)


def _crop(mask: np.ndarray) -> np.ndarray:
    pieces, _ = ndimage.label(mask, structure=np.ones((3, 3)))
    areas = np.bincount(pieces[mask])
    kept = (areas >= _SPECK * areas.max())[pieces]
    return kept[ndimage.find_objects(kept.view(np.uint8))[0]]
