"""The one place where paths, PIL images and arrays become pixels. It needs Pillow alone."""

from __future__ import annotations

import contextlib
import os
import struct
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import issparse

from .._extras import require

if TYPE_CHECKING:
    from PIL.Image import Image

_EXPECTED = "Expected a sequence of images (paths, PIL images or arrays)"


def check_images(X: Any) -> list[Any]:
    """Return the images of `X` as a list, without reading any.

    Parameters
    ----------
    X : sequence of paths, PIL images or arrays
        Also an array of shape (n, height, width) or (n, height, width, channels), a
        Series, or a one-column table of paths.

    Returns
    -------
    list
        One item per image, for `read_image`.
    """
    pil = require("PIL.Image", "image")
    if is_path(X):
        raise ValueError(
            f"{_EXPECTED}, got the single path {os.fsdecode(X)!r}. "
            "Put a file in a list, or read a folder with load_image_folder."
        )
    if isinstance(X, pil.Image):
        raise ValueError(f"{_EXPECTED}, got a single image. Put it in a list.")
    if not isinstance(X, Iterable) or isinstance(X, Mapping | set | frozenset) or issparse(X):
        raise ValueError(f"{_EXPECTED}, got {type(X).__name__}.")

    images = _split_array(np.asarray(X)) if hasattr(X, "__array__") else list(X)
    if not images:
        raise ValueError(f"{_EXPECTED}, got an empty one.")
    for index, image in enumerate(images):
        if not (is_path(image) or isinstance(image, pil.Image) or np.ndim(image) in (2, 3)):
            found = f"has shape {np.shape(image)}" if np.ndim(image) else f"is {image!r}"
            raise ValueError(f"{_EXPECTED}, but item {index} {found}.")
    return images


def read_image(image: Any) -> Image:
    """Return `image` upright and in 8-bit RGB, with white behind any transparency.

    Parameters
    ----------
    image : path, PIL image or array
        An array has shape (height, width) or (height, width, channels), with one to four
        channels. uint16 spans 0 to 65535 and other integers 0 to 255. Floats span 0 to 1,
        or 0 to 255 if any of them exceeds 2.

    Returns
    -------
    PIL.Image.Image
        A new image in mode "RGB".

    Raises
    ------
    ValueError
        If the file is corrupt or truncated, or has more than `PIL.Image.MAX_IMAGE_PIXELS`
        pixels (89,478,485 by default), or if the values are not finite or out of range.
    """
    pil = require("PIL.Image", "image")
    if is_path(image) or isinstance(image, pil.Image):
        picture = open_image(image)
    else:
        picture = pil.fromarray(_to_bytes(np.asarray(image), "an image array"))

    if is_deep(picture):
        # Pillow's own conversion clips these modes at 255 where it should scale them.
        values = np.asarray(picture)
        # Mode "I" holds both 16-bit PGM files and arrays of plain integers.
        sixteen_bit = picture.mode != "F" and (picture.mode != "I" or values.max() > 255)
        picture = pil.fromarray(_to_bytes(values, _name(image), sixteen_bit))
    if picture.has_transparency_data:
        white = pil.new("RGBA", picture.size, "white")
        picture = pil.alpha_composite(white, picture.convert("RGBA"))
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def open_image(image: Any) -> Image:
    """Decode a path or a PIL image into a new, upright image that keeps its mode."""
    pil = require("PIL.Image", "image")
    try:
        if not is_path(image):
            if 0 in image.size:
                raise ValueError("it has no pixels")
            return _upright(image)
        with pil.open(os.fspath(image)) as file:
            # Pillow only warns until a file is twice as large as its limit.
            if pil.MAX_IMAGE_PIXELS and file.width * file.height > pil.MAX_IMAGE_PIXELS:
                raise pil.DecompressionBombError
            return _upright(file)
    except (pil.DecompressionBombError, pil.DecompressionBombWarning) as error:
        raise ValueError(
            f"Cannot read {_name(image)}: it has more than {pil.MAX_IMAGE_PIXELS:,} pixels. "
            "Shrink it, or raise PIL.Image.MAX_IMAGE_PIXELS."
        ) from error
    except (FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:  # Each of Pillow's decoders fails with its own exception types.
        raise ValueError(f"Cannot read {_name(image)}: {error}") from error


def _upright(picture: Image) -> Image:
    picture = picture.copy()
    # Editors leave malformed EXIF tags, which viewers ignore. Pillow fails on them either before
    # it knows the orientation, or after it has turned the pixels.
    with contextlib.suppress(SyntaxError, TypeError, ValueError, AttributeError, struct.error):
        require("PIL.ImageOps", "image").exif_transpose(picture, in_place=True)
    picture.info.pop("exif", None)
    return picture


def is_deep(picture: Image) -> bool:
    """Tell whether `picture` is grey with more than 8 bits a pixel."""
    return picture.mode.startswith(("I", "F"))


def is_path(item: Any) -> bool:
    """Tell whether `item` names a file."""
    return isinstance(item, str | bytes | os.PathLike)


def _name(image: Any) -> str:
    path = image if is_path(image) else getattr(image, "filename", "")
    return f"the image '{os.fsdecode(path)}'" if path else "a PIL image"


def _split_array(X: np.ndarray) -> list[Any]:
    if X.dtype.kind in "OUS" and X.ndim in (1, 2):
        if X.ndim == 2 and X.shape[1] != 1:
            raise ValueError(f"{_EXPECTED}, got a table of {X.shape[1]} columns. Select one.")
        return X.ravel().tolist()
    if X.size == 0:
        return []
    # One colour image is far likelier than a stack of grey ones that are 3 or 4 pixels wide.
    if X.ndim not in (3, 4) or (X.ndim == 3 and X.shape[2] in (3, 4)):
        raise ValueError(
            f"{_EXPECTED}, got an array of shape {X.shape}. Put a single image in a list, "
            "and reshape flattened ones to (n, height, width) or (n, height, width, channels)."
        )
    return list(X)


def _to_bytes(values: np.ndarray, name: str, sixteen_bit: bool = False) -> np.ndarray:
    """Scale pixel values to uint8, in a shape that `PIL.Image.fromarray` takes."""
    if values.ndim not in (2, 3) or values.size == 0 or values.shape[2:] > (4,):
        raise ValueError(
            f"Cannot read {name} of shape {values.shape}: expected (height, width) or "
            "(height, width, channels), with 1 to 4 channels."
        )
    if values.dtype.kind not in "buif":
        raise ValueError(f"Cannot read {name} of dtype {values.dtype}: expected real numbers.")
    if values.shape[2:] == (1,):
        values = values[..., 0]
    if values.dtype == np.uint8:
        return values

    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise ValueError(f"Cannot read {name}: it contains NaN or infinity.")
    is_float = values.dtype.kind == "f"
    if sixteen_bit or values.dtype.type is np.uint16:
        white = 65535
    elif values.dtype.kind == "b" or (is_float and high <= 2):
        white = 1
    else:
        white = 255
    # Resampling makes floats overshoot a little; standardised ones overshoot a lot.
    slack = 0.25 * white if is_float else 0
    if low < -slack or high > white + slack:
        raise ValueError(
            f"Cannot read {name}: its values span {low:g} to {high:g}, but black is 0 and "
            f"white is {white}. Rescale it to floats between 0 and 1."
        )
    scaled = values.astype(np.float32) * np.float32(255 / white)
    return np.rint(scaled, out=scaled).clip(0, 255).astype(np.uint8)
