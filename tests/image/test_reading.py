import os
import struct
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from scipy import sparse

from skdeep.image._reading import check_images, read_image

RGB = np.random.default_rng(0).integers(0, 256, (12, 20, 3), dtype=np.uint8)
GREY = RGB[..., 0]
GREY_RGB = np.dstack([GREY] * 3)
OPAQUE = np.full_like(GREY, 255)


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (RGB, RGB),
        (np.asfortranarray(RGB), RGB),
        (RGB.tolist(), RGB),
        (RGB / 255, RGB),
        (RGB.astype(np.float32), RGB),
        (RGB.astype(np.uint16) * 257, RGB),
        ((RGB.astype(np.uint16) * 257).astype(">u2"), RGB),
        (np.dstack([RGB, OPAQUE]), RGB),
        (GREY, GREY_RGB),
        (GREY[..., None], GREY_RGB),
        (np.dstack([GREY, OPAQUE]), GREY_RGB),
        (GREY > 99, (GREY_RGB > 99) * 255),
        ([[-0.02, 0.2, 1.03]], [[[0] * 3, [51] * 3, [255] * 3]]),
    ],
)
def test_arrays(array, expected):
    assert_array_equal(read_image(array), expected)


@pytest.mark.parametrize(
    ("name", "picture", "expected"),
    [
        ("rgb.png", Image.fromarray(RGB), RGB),
        ("alpha.png", Image.fromarray(RGB).convert("RGBA"), RGB),
        ("cmyk.tif", Image.fromarray(RGB).convert("CMYK"), RGB),
        ("grey.png", Image.fromarray(GREY), GREY_RGB),
        ("palette.gif", Image.fromarray(GREY).convert("P"), GREY_RGB),
        ("deep.png", Image.fromarray(GREY.astype(np.uint16) * 257), GREY_RGB),
        ("deep.tif", Image.fromarray(GREY.astype(np.int32) * 257), GREY_RGB),
        ("float.tif", Image.fromarray(GREY.astype(np.float32) / 255), GREY_RGB),
        ("bit.png", Image.fromarray(GREY > 99), (GREY_RGB > 99) * 255),
    ],
)
def test_file_modes(tmp_path, name, picture, expected):
    picture.save(tmp_path / name)
    for image in (picture, tmp_path / name, str(tmp_path / name), os.fsencode(tmp_path / name)):
        assert_array_equal(read_image(image), expected)


@pytest.mark.parametrize("name", ["turned.png", "turned.tif"])
def test_exif_rotation(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RGB)).save(tmp_path / name, exif=exif)
    assert_array_equal(read_image(tmp_path / name), RGB)
    with Image.open(tmp_path / name) as picture:
        assert_array_equal(read_image(picture), RGB)
        assert_array_equal(read_image(ImageOps.exif_transpose(picture)), RGB)
    assert_array_equal(read_image(read_image(tmp_path / name)), RGB)


def test_white_shows_through_transparency(tmp_path):
    pixels = np.array([[[9, 9, 9, 0], [0, 0, 0, 128], [1, 2, 3, 255]]], dtype=np.uint8)
    assert_allclose(read_image(pixels), [[[255] * 3, [127] * 3, [1, 2, 3]]])
    Image.new("P", (1, 1)).save(tmp_path / "clear.png", transparency=0)
    assert_array_equal(read_image(tmp_path / "clear.png"), [[[255] * 3]])


@pytest.mark.parametrize("name", ["cut.jpg", "cut.png", "cut.bmp"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.9])
def test_truncated_file_is_named(tmp_path, name, kept):
    path = tmp_path / name
    Image.fromarray(RGB).resize((99, 99)).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ValueError, match=name):
        read_image(path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("limit", [239, 100])
def test_oversized_file_is_named(tmp_path, monkeypatch, limit):
    Image.fromarray(RGB).save(tmp_path / "big.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", limit)
    with pytest.raises(ValueError, match=rf"big\.png.*more than {limit} pixels"):
        read_image(tmp_path / "big.png")


def test_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        read_image(tmp_path / "absent.png")


@pytest.mark.parametrize(
    ("image", "message"),
    [
        ([[0.5, np.nan]], "NaN or infinity"),
        ([[0.5, np.inf]], "NaN or infinity"),
        ([[-1.0, 1.0]], "span -1 to 1"),
        ([[0, 4000]], "span 0 to 4000"),
        (RGB.transpose(2, 0, 1), r"shape \(3, 12, 20\)"),
        (np.zeros((0, 5)), r"shape \(0, 5\)"),
        (GREY * 1j, "complex"),
        (Image.new("RGB", (0, 3)), "no pixels"),
    ],
)
def test_bad_pixels(image, message):
    with pytest.raises(ValueError, match=message):
        read_image(image)


@pytest.mark.parametrize(
    "container", [list, tuple, iter, np.array, pd.Series, pd.DataFrame, lambda x: np.c_[x]]
)
def test_containers_of_paths(container):
    assert check_images(container(["a.png", "b.png"])) == ["a.png", "b.png"]


@pytest.mark.parametrize(
    "X", [np.stack([RGB, RGB]), np.stack([GREY, GREY]), [RGB, GREY[:5]], pd.Series([RGB, GREY])]
)
def test_containers_of_arrays(X):
    for found, given in zip(check_images(X), X, strict=True):
        assert_array_equal(found, given)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("a.png", "single path 'a.png'"),
        (Image.fromarray(RGB), "single image"),
        (RGB, "single image"),
        (GREY, "reshape"),
        ([], "empty"),
        (np.zeros((0, 8, 8)), "empty"),
        (None, "NoneType"),
        ({"images": []}, "dict"),
        (sparse.csr_array(GREY), "csr_array"),
        (["a.png", None], "item 1 is None"),
        (pd.DataFrame({"file": ["a.png"], "label": ["cat"]}), "2 columns"),
    ],
)
def test_bad_containers(X, message):
    with pytest.raises(ValueError, match=message):
        check_images(X)


def test_imports_without_pillow():
    code = (
        "import sys; sys.modules['PIL'] = None; import skdeep.image; print('imported');"
        "skdeep.image._reading.read_image([[0]])"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout.strip() == "imported"
    assert "[image] extra" in result.stderr


def test_malformed_exif_tags_are_ignored_and_the_orientation_is_kept(tmp_path):
    # Orientation 6, and a resolution that is text where it should be a fraction.
    tags = struct.pack("<HHHI4sHHI4sI", 2, 274, 3, 1, b"\6", 282, 2, 3, b"72", 0)
    header = b"Exif\0\0II*\0\x08\0\0\0"
    Image.fromarray(np.rot90(RGB)).save(tmp_path / "odd.png", exif=header + tags)
    Image.fromarray(RGB).save(tmp_path / "junk.png", exif=b"Exif\0\0not a table of tags")
    for name in ("odd.png", "junk.png"):
        assert_array_equal(read_image(read_image(tmp_path / name)), RGB)


def test_a_file_of_plain_integers_is_read_like_their_array(tmp_path):
    Image.fromarray(GREY.astype(np.int32)).save(tmp_path / "a.tif")
    assert_array_equal(read_image(tmp_path / "a.tif"), GREY_RGB)
