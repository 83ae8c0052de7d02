"""Contrast normalisation and ZCA whitening."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._estimators.base import fitting
from .._sklearn import Interval
from ._pixels import validate_pixels

_FEW_ROWS = 16


class ZCAWhitening(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Normalise each image's contrast, then decorrelate its pixels.

    Of all whitening maps, ZCA moves the data least, so the result is still an image.

    Parameters
    ----------
    epsilon : float, default=0.1
        Added to each eigenvalue of the covariance, so that faint directions, which are
        mostly noise, are not blown up. With fewer images than values in an image, raise it
        (try 100), or new images will come out far noisier than those of the fit.
    contrast_epsilon : float or None, default=5.0
        Each image becomes ``(x - mean(x)) / sqrt(var(x) + contrast_epsilon)``. The default
        suits values from 0 to 255; use ``5 / 255**2`` for arrays from 0 to 1. None skips
        this step.
    image_size : int or None, default=None
        Read every image as RGB from 0 to 255 and resize its central square to this side.
        With None, numeric rows or arrays of one shape are taken as they are, and files,
        PIL images or mixed sizes are read at 32.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features_in_,)
        The mean of the contrast-normalised images.
    components_ : ndarray of shape (n_components, n_features_in_)
        The principal axes, by falling variance.
    explained_variance_ : ndarray of shape (n_components,)
        The variance along each.
    input_shape_ : tuple of int
        The shape of one row or image, in and out.
    n_features_in_ : int
        The number of values in one row or image.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names, if `X` had any.

    Examples
    --------
    >>> import numpy as np
    >>> from . import ZCAWhitening
    >>> images = np.random.default_rng(0).integers(256, size=(50, 8, 8, 3))
    >>> ZCAWhitening().fit_transform(images).shape
    (50, 8, 8, 3)
    """

    _parameter_constraints: ClassVar[dict] = {
        "epsilon": [Interval(Real, 0, None, closed="neither")],
        "contrast_epsilon": [Interval(Real, 0, None, closed="neither"), None],
        "image_size": [Interval(Integral, 1, None, closed="left"), None],
    }
    input_shape_: tuple[int, ...]

    def __init__(
        self,
        epsilon: float = 0.1,
        *,
        contrast_epsilon: float | None = 5.0,
        image_size: int | None = None,
    ) -> None:
        self.epsilon = epsilon
        self.contrast_epsilon = contrast_epsilon
        self.image_size = image_size

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the mean and the principal axes.

        Parameters
        ----------
        X : array-like of shape (n_images, n_pixels), or sequence of images
            Flat rows, image arrays, paths or PIL images.
        y : None
            Ignored.

        Returns
        -------
        self : ZCAWhitening
        """
        rows = self._normalise(validate_pixels(self, X, reset=True), np.float64)
        self.n_features_in_ = rows.shape[1]
        self.mean_ = rows.mean(axis=0)
        rows -= self.mean_
        degrees = max(len(rows) - 1, 1)
        if len(rows) < rows.shape[1]:
            # A thin SVD never forms the covariance, which is too large for all but thumbnails.
            _, singular_values, self.components_ = np.linalg.svd(rows, full_matrices=False)
            self.explained_variance_ = singular_values**2 / degrees
        else:
            variances, axes = np.linalg.eigh(rows.T @ rows / degrees)
            self.explained_variance_ = variances[::-1].clip(0)
            self.components_ = np.ascontiguousarray(axes.T[::-1])
            half = self.components_ * (self.explained_variance_[:, None] + self.epsilon) ** -0.25
            self._matrix = half.T @ half
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Whiten the images.

        Parameters
        ----------
        X : array-like of shape (n_images, n_pixels), or sequence of images
            In the form given to `fit`.

        Returns
        -------
        ndarray of shape (n_images, *input_shape_)
            Rows for rows, images for images.
        """
        check_is_fitted(self)
        pixels = validate_pixels(self, X, reset=False)
        if len(self.components_) == self.n_features_in_:
            # Rounding the matrix to float32 takes longer than a few rows' product.
            dtype = pixels.dtype if len(pixels) > _FEW_ROWS else np.float64
            rows = self._normalise(pixels, dtype)
            rows -= self.mean_.astype(dtype)
            white = rows @ self._matrix.astype(dtype, copy=False)
        else:
            # Directions outside the components had no variance, so they all get the same gain.
            # The two terms can nearly cancel, which needs float64.
            rows = self._normalise(pixels, np.float64) - self.mean_
            floor_gain = self.epsilon**-0.5
            extra_gain = (self.explained_variance_ + self.epsilon) ** -0.5 - floor_gain
            white = floor_gain * rows + (rows @ self.components_.T * extra_gain) @ self.components_
        return white.reshape(pixels.shape).astype(pixels.dtype, copy=False)

    def _normalise(self, pixels: np.ndarray, dtype: Any) -> np.ndarray:
        rows = pixels.reshape(len(pixels), -1).astype(dtype)
        if self.contrast_epsilon is not None:
            rows -= rows.mean(axis=1, keepdims=True)
            variance = np.einsum("ij,ij->i", rows, rows, dtype=np.float64) / rows.shape[1]
            rows /= np.sqrt(variance + self.contrast_epsilon).astype(dtype)[:, None]
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
