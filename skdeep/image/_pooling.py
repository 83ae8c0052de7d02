"""Average, max and moment pooling of feature maps."""

import numpy as np


def _average(window: np.ndarray) -> np.ndarray:
    return window.mean(axis=(1, 2))


def _max(window: np.ndarray) -> np.ndarray:
    return window.max(axis=(1, 2))


def _around_centroid(mass: np.ndarray) -> np.ndarray:
    """Linear interpolation weights along axis 1 for the centre of `mass`."""
    cells = np.arange(mass.shape[1], dtype=mass.dtype)[:, None]
    total = mass.sum(axis=1, keepdims=True)
    # No mass means an all-zero window, which gives 0 wherever the centroid is put.
    centroid = (mass * cells).sum(axis=1, keepdims=True) / np.where(total > 0, total, 1)
    return np.maximum(1 - np.abs(cells - centroid), 0)


def _moment(window: np.ndarray) -> np.ndarray:
    """Expected value of a cell drawn near the centroid, with bilinear probabilities."""
    # Signed masses can cancel and throw the centroid out of the window; magnitudes cannot.
    mass = np.abs(window)
    rows = _around_centroid(mass.sum(axis=2))
    columns = _around_centroid(mass.sum(axis=1))
    return ((window * columns[:, None]).sum(axis=2) * rows).sum(axis=1)


POOLINGS = {"average": _average, "max": _max, "moment": _moment}


def pool(maps: np.ndarray, pooling: str, grid: int = 1) -> np.ndarray:
    """Pool each channel over each window of a grid.

    Parameters
    ----------
    maps : ndarray of shape (n_images, height, width, n_channels)
        Feature maps, of a float type.
    pooling : {"average", "max", "moment"}
        How a window becomes one value.
    grid : int, default=1
        Windows along each side. Where it does not divide the side, neighbours share a cell.

    Returns
    -------
    ndarray of shape (n_images, grid * grid * n_channels)
        All channels of the top left window, then of the next one in reading order.
    """
    height, width = maps.shape[1:3]
    if grid > min(height, width):
        raise ValueError(
            f"grid={grid} is finer than the {height}x{width} feature map. "
            "Lower grid or raise image_size."
        )

    def spans(side: int) -> list[slice]:
        return [slice(i * side // grid, -(-(i + 1) * side // grid)) for i in range(grid)]

    windows = (maps[:, rows, columns] for rows in spans(height) for columns in spans(width))
    return np.hstack([POOLINGS[pooling](window) for window in windows])
