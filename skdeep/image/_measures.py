"""The 36 colour, texture and shape measurements of one image.

Shares and strengths go through a root, and ratios through a logarithm, so that each feature is
roughly Gaussian over photographs. The small constants added to denominators keep flat images
finite, and keep the noise of nearly flat ones from being blown up.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import entr

from .._extras import require

if TYPE_CHECKING:
    from PIL.Image import Image

_SIDE = 160  # Every image is resized to the area of this square, so that scales compare.
_FLAT = 0.008  # Two grey levels a pixel.

# Degrees on the HSV wheel. A pixel is shared between its two nearest hues, so that a small
# shift in colour makes a small change in the features.
_HUES = dict(red=0, orange=25, yellow=52, green=95, cyan=175, blue=220, purple=280, pink=330)
_HUE_WEIGHTS = np.array(
    [
        np.interp(np.linspace(0, 360, 256), list(_HUES.values()), one_hot, period=360)
        for one_hot in np.eye(len(_HUES))
    ]
)

# A pixel's eight neighbours, clockwise, and the local binary patterns in which those at least as
# bright as it form one arc of a given length.
_RING = [(0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0)]
_ARCS = {n: [sum(1 << (start + i) % 8 for i in range(n)) for start in range(8)] for n in (1, 2)}


class _Edges(NamedTuple):
    """The gradient of a plane, without its border of one pixel."""

    dx: np.ndarray
    dy: np.ndarray
    strength: np.ndarray


def measure(picture: Image) -> dict[str, Any]:
    """Return the features of an RGB image by name, always in the same order."""
    picture = _resize(picture)
    rgb = np.stack([np.asarray(band) for band in picture.split()])
    hue = np.asarray(picture.convert("HSV").getchannel("H"))
    red, green, blue = rgb / np.float32(255)
    grey = 0.299 * red + 0.587 * green + 0.114 * blue
    opponents = red - green, (red + green) / 2 - blue

    greys = [grey, _halve(grey), _halve(_halve(grey))]
    edges = [_edges(plane) for plane in greys]
    return _color(rgb, hue, grey, *opponents) | _texture(greys, edges, *opponents) | _shape(edges)


def _color(
    rgb: np.ndarray,
    hue: np.ndarray,
    grey: np.ndarray,
    red_green: np.ndarray,
    yellow_blue: np.ndarray,
) -> dict[str, Any]:
    value = rgb.max(axis=0) / np.float32(255)
    chroma = value - rgb.min(axis=0) / np.float32(255)
    saturation = chroma / (value + 0.05)
    hues = _HUE_WEIGHTS @ np.bincount(hue.ravel(), chroma.ravel(), 256) / hue.size
    levels = (rgb >> 5).astype(np.uint16)
    colors = np.bincount((levels[0] << 6 | levels[1] << 3 | levels[2]).ravel()) / hue.size
    return {
        **{f"color_{name}": np.cbrt(amount) for name, amount in zip(_HUES, hues, strict=True)},
        "color_entropy": entr(colors).sum(),
        "color_brightness": _mean(grey),
        "color_top_brightness": _mean(grey[: len(grey) // 4]),
        "color_contrast": np.sqrt(grey.std()),
        "color_saturation": _mean(saturation),
        "color_center_saturation": _mean(_center(saturation)) - _mean(saturation),
        "color_center_redness": _mean(_center(red_green)) - _mean(red_green),
        "color_red_green_skew": _skew(red_green),
        "color_yellow_blue_skew": _skew(yellow_blue),
        "color_red_yellow_correlation": _correlation(red_green, yellow_blue),
        "color_brightness_chroma_correlation": _correlation(grey, chroma),
        "color_banding": np.sqrt(red_green.mean(axis=1).var() / (red_green.var() + 1e-5)),
    }


def _texture(
    greys: list[np.ndarray], edges: list[_Edges], red_green: np.ndarray, yellow_blue: np.ndarray
) -> dict[str, Any]:
    patterns = _binary_patterns(greys[0])
    grey, medium, coarse = greys[1], edges[1].strength, edges[2].strength
    spots = _laplacian(grey)
    color_edges = _norm(_edges(_halve(red_green)).strength, _edges(_halve(yellow_blue)).strength)
    return {
        "texture_line_ends": np.sqrt(patterns[_ARCS[1]].sum()),
        "texture_corners": np.sqrt(patterns[_ARCS[2]].sum()),
        "texture_flatness": np.sqrt(np.mean(medium < _FLAT)),
        "texture_roughness": _log_ratio(np.abs(_laplacian(greys[2])), coarse),
        "texture_spot_polarity": _polarity(spots, np.abs(spots)),
        "texture_top_lighting": -_polarity(edges[1].dy, medium),
        "texture_edge_brightness": _weighted_mean(grey[1:-1, 1:-1] - _mean(grey), medium),
        "texture_color_edges": _log_ratio(color_edges, medium),
    }


def _shape(edges: list[_Edges]) -> dict[str, Any]:
    fine, medium, coarse = edges
    # The cosine of twice the gradient's angle is 1 on a vertical edge and -1 on a horizontal one.
    vertical = (fine.dx**2 - fine.dy**2) / (fine.strength**2 + 1e-12)
    straight = _coherence(fine)
    return {
        "shape_rectilinearity": _weighted_mean(2 * vertical**2 - 1, fine.strength),
        "shape_center_verticality": _weighted_mean(_center(vertical), _center(fine.strength)),
        "shape_fine_straightness": _mean(straight),
        "shape_center_straightness": _mean(_center(straight)),
        "shape_medium_straightness": _weighted_mean(_coherence(medium), medium.strength),
        "shape_coarse_straightness": _weighted_mean(_coherence(coarse), coarse.strength),
        "shape_center_outline": np.sqrt(_mean(_center(coarse.strength))),
        "shape_center_focus": _log_ratio(_center(fine.strength), fine.strength),
    }


def _resize(picture: Image) -> Image:
    # Proportions are kept up to 4 to 1, which leaves a strip enough rows at the coarsest scale.
    stretch = min(max((picture.width / picture.height) ** 0.5, 0.5), 2)
    # Multiples of 4 halve twice with no row left over.
    size = 4 * round(_SIDE * stretch / 4), 4 * round(_SIDE / stretch / 4)
    bicubic = require("PIL.Image", "image").Resampling.BICUBIC
    return picture.resize(size, bicubic, reducing_gap=3)


def _halve(plane: np.ndarray) -> np.ndarray:
    rows = plane[::2] + plane[1::2]
    return (rows[:, ::2] + rows[:, 1::2]) / 4


def _center(plane: np.ndarray) -> np.ndarray:
    height, width = plane.shape
    return plane[height // 4 : -(height // 4), width // 4 : -(width // 4)]


def _edges(plane: np.ndarray) -> _Edges:
    # Scharr's weights, which favour the axes less than Sobel's do.
    across, down = plane[:, 2:] - plane[:, :-2], plane[2:] - plane[:-2]
    dx = (3 * (across[2:] + across[:-2]) + 10 * across[1:-1]) / 32
    dy = (3 * (down[:, 2:] + down[:, :-2]) + 10 * down[:, 1:-1]) / 32
    return _Edges(dx, dy, _norm(dx, dy))


def _laplacian(plane: np.ndarray) -> np.ndarray:
    """How far each pixel is above the mean of its four neighbours."""
    around = plane[2:, 1:-1] + plane[:-2, 1:-1] + plane[1:-1, 2:] + plane[1:-1, :-2]
    return plane[1:-1, 1:-1] - around / 4


def _coherence(edges: _Edges) -> np.ndarray:
    """From the structure tensor: 1 where nearby gradients are parallel, 0 where they scatter."""
    xx, yy, xy = _blur(edges.dx**2), _blur(edges.dy**2), _blur(edges.dx * edges.dy)
    return _norm(xx - yy, 2 * xy) / (xx + yy + 1e-5)


def _blur(plane: np.ndarray) -> np.ndarray:
    """Average over 5 x 5 windows, mirrored at the border."""
    height, width = plane.shape
    p = np.concatenate([plane[1::-1], plane, plane[:-3:-1]])
    lines = np.zeros((height + 1, width + 4), plane.dtype)
    lines[:-1, 2:-2] = p[:-4] + p[1:-3] + p[2:-2] + p[3:-1] + p[4:]
    lines[:, 0], lines[:, 1], lines[:, -2], lines[:, -1] = (lines[:, i] for i in (3, 2, -3, -4))
    # Along all lines as one, which NumPy does faster. What spills over their ends is cut off.
    p = lines.ravel()[: height * (width + 4) + 4]
    sums = p[:-4] + p[1:-3] + p[2:-2] + p[3:-1] + p[4:]
    return sums.reshape(height, -1)[:, :width] / 25


def _binary_patterns(plane: np.ndarray) -> np.ndarray:
    """The share of pixels with each of the 256 local binary patterns."""
    middle = plane[1:-1, 1:-1]
    height, width = middle.shape
    codes = np.zeros(middle.shape, dtype=np.uint8)
    for row, column in _RING:
        codes += codes
        codes += (plane[row : row + height, column : column + width] >= middle).view(np.uint8)
    return np.bincount(codes.ravel(), minlength=256) / codes.size


def _mean(plane: np.ndarray) -> Any:
    """The same as `plane.mean()`, whose preparations take longer than these sums."""
    return np.add.reduce(plane, None) / plane.size


def _norm(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.sqrt(x * x + y * y)


def _skew(plane: np.ndarray) -> float:
    centered = plane - _mean(plane)
    squares = centered**2
    return np.arcsinh(_mean(squares * centered) / (np.sqrt(_mean(squares)) + 0.01) ** 3)


def _correlation(x: np.ndarray, y: np.ndarray) -> float:
    x, y = x - _mean(x), y - _mean(y)
    return _mean(x * y) / (np.sqrt(_mean(x * x) * _mean(y * y)) + 1e-4)


def _polarity(signed: np.ndarray, size: np.ndarray) -> float:
    """From -1 to 1: the sign that the largest responses tend to have."""
    return _mean(signed * size) / (_mean(size * size) + 1e-6)


def _weighted_mean(values: np.ndarray, weights: np.ndarray) -> float:
    return _mean(values * weights) / (_mean(weights) + 1e-3)


def _log_ratio(top: np.ndarray, bottom: np.ndarray) -> float:
    return np.log((_mean(top) + 1e-3) / (_mean(bottom) + 1e-3))
