import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.datasets import load_sample_image
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdeep.image._whitening import ZCAWhitening

IMAGES = np.random.default_rng(0).integers(256, size=(60, 6, 6, 3), dtype=np.uint8)


@parametrize_with_checks([ZCAWhitening()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def textbook(train, new, epsilon=0.1, contrast_epsilon=5):
    X = np.vstack([train, new]).astype(float)
    if contrast_epsilon:
        X = (X - X.mean(1, keepdims=True)) / np.sqrt(X.var(1, keepdims=True) + contrast_epsilon)
    train, new = np.split(X, [len(train)])
    variances, axes = np.linalg.eigh(np.cov(train.T))
    return (new - train.mean(axis=0)) @ (axes / np.sqrt(variances + epsilon)) @ axes.T


@pytest.mark.parametrize("n_pixels", [10, 40, 108], ids=["more rows", "as many", "more pixels"])
def test_matches_the_textbook_formula_on_new_rows(n_pixels):
    train, new = np.split(IMAGES.reshape(60, -1)[:, :n_pixels].astype(float), [40])
    assert_allclose(ZCAWhitening().fit(train).transform(new), textbook(train, new), atol=1e-10)


@pytest.mark.parametrize(
    ("form", "settings", "tolerance"),
    [
        (np.uint8, {}, 1e-3),
        (np.float32, {}, 1e-3),
        (np.float64, {}, 1e-3),
        (lambda X: X * (X > 150), {}, 1e-3),
        (lambda X: np.float32(X / 255), {"contrast_epsilon": None}, 1e-3),
        # Where float32 would fail.
        (np.float32, {"epsilon": 1e-6}, 1e-5),
        (np.float32, {"contrast_epsilon": None}, 1e-5),
        (lambda X: X + 1e8, {}, 1e-5),
    ],
)
def test_patches_of_a_photograph_match_the_formula(form, settings, tolerance):
    photo = load_sample_image("china.jpg")[:420].reshape(42, 10, 64, 10, 3)
    X = form(photo.swapaxes(1, 2).reshape(-1, 300))
    expected = textbook(X[::3], X[1::9], **settings)
    white = ZCAWhitening(**settings).fit(X[::3]).transform(X[1::9])
    assert_allclose(white, expected, atol=tolerance * expected.std())


def test_float32_fit_refuses_nan_and_survives_huge_values():
    X = IMAGES.reshape(60, -1)[:, :20].astype(np.float32)
    model = ZCAWhitening().fit(X)
    assert_allclose(model.transform(X * 1e30), textbook(X, X * 1e30), atol=1e-3)
    for value, name in [(np.nan, "NaN"), (np.inf, "infinity")]:
        with pytest.raises(ValueError, match=name):
            model.transform(np.where(X > 250, value, X))


def test_covariance_becomes_the_identity():
    X = np.random.default_rng(0).normal(size=(200, 5)).cumsum(axis=1)
    white = ZCAWhitening(1e-9, contrast_epsilon=None).fit_transform(X)
    assert_allclose(np.cov(white.T), np.eye(5), atol=1e-6)


def test_brightness_and_contrast_are_removed_and_a_blank_image_is_finite():
    model = ZCAWhitening().fit(IMAGES)
    assert_allclose(model.transform(IMAGES * 0.8 + 40), model.transform(IMAGES), atol=0.01)
    assert np.isfinite(model.transform(0 * IMAGES[:1])).all()


def test_rows_arrays_lists_and_pil_images_agree():
    expected = ZCAWhitening().fit_transform(IMAGES.reshape(60, -1)).reshape(IMAGES.shape)
    assert_allclose(ZCAWhitening().fit_transform(IMAGES), expected)
    assert_allclose(ZCAWhitening().fit_transform(list(IMAGES)), expected)
    pictures = [Image.fromarray(image) for image in IMAGES]
    assert_allclose(ZCAWhitening(image_size=6).fit_transform(pictures), expected, atol=1e-5)


@pytest.mark.parametrize("container", [list, np.array])
def test_files_and_mixed_sizes_are_resized(tmp_path, container):
    mixed = [IMAGES[0], IMAGES[1, :5], IMAGES[2, :, :, 0]]
    paths = [str(tmp_path / f"{i}.png") for i in range(3)]
    for image, path in zip(mixed, paths, strict=True):
        Image.fromarray(image).save(path)
    model = ZCAWhitening().fit(mixed)
    white = ZCAWhitening().fit_transform(container(paths))
    assert white.shape == (3, 32, 32, 3)
    assert_allclose(model.transform(mixed[1:2]), white[1:2], atol=1e-5)


def test_input_unlike_that_of_the_fit_is_refused():
    model = ZCAWhitening().fit(IMAGES)
    with pytest.raises(ValueError, match=r"shape \(5, 6, 3\).*fitted on \(6, 6, 3\)"):
        model.transform(IMAGES[:, :5])
    with pytest.raises(ValueError, match="Set image_size"):
        model.transform([Image.fromarray(IMAGES[0])])
    with pytest.raises(ValueError, match="single path"):
        model.fit("photos")


def test_a_failed_fit_changes_nothing():
    model = ZCAWhitening()
    with pytest.raises(ValueError, match="NaN"):
        model.fit(IMAGES * np.nan)
    with pytest.raises(NotFittedError):
        model.transform(IMAGES)


@pytest.mark.parametrize("n_rows", [1, 60])
def test_float32_is_kept_and_agrees_with_float64(n_rows):
    X = IMAGES.reshape(60, -1)[:, :20]
    model = ZCAWhitening().fit(X)
    white = model.transform(X[:n_rows].astype(np.float32))
    assert white.dtype == np.float32
    assert_allclose(white, model.transform(X)[:n_rows], atol=1e-5)
