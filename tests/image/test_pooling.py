import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from skdeep.image._pooling import POOLINGS, pool


def one_map(values):
    return np.array(values, float)[None, :, :, None]


@pytest.mark.parametrize(("pooling", "expected"), [("average", 2.5), ("max", 4), ("moment", 3)])
def test_known_values(pooling, expected):
    assert_allclose(pool(one_map([[1, 2], [3, 4]]), pooling), [[expected]])


@pytest.mark.parametrize("pooling", POOLINGS)
def test_zero_window_and_single_cell(pooling):
    assert pool(one_map(np.zeros((3, 3))), pooling) == 0
    assert pool(one_map([[-7]]), pooling) == -7


def test_moment_interpolates_at_the_centroid_of_the_magnitudes():
    maps = np.random.default_rng(0).normal(size=(3, 5, 7, 4))
    expected = [
        [
            ndimage.map_coordinates(channel, np.c_[centroid].T, order=1).item()
            for channel in image.transpose(2, 0, 1)
            for centroid in [ndimage.center_of_mass(np.abs(channel))]
        ]
        for image in maps
    ]
    assert_allclose(pool(maps, "moment"), expected)


def test_moment_stays_inside_a_window_that_sums_to_zero():
    assert_allclose(pool(one_map([[-1, -1], [-1, 3]]), "moment"), [[7 / 9]])


def test_grid_runs_in_reading_order_and_shares_odd_cells():
    assert_allclose(pool(one_map(np.arange(16).reshape(4, 4)), "max", 2), [[5, 7, 13, 15]])
    assert_allclose(pool(one_map(np.arange(9).reshape(3, 3)), "average", 2), [[2, 3, 5, 6]])
    with pytest.raises(ValueError, match="grid=4 is finer than the 3x3"):
        pool(one_map(np.zeros((3, 3))), "max", 4)
