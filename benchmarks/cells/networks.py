"""Cells of the supervised networks and the autoencoders."""

from functools import partial

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.neural_network import MLPClassifier, MLPRegressor

from peers import LoopNetwork, LoopRBM, Torch, TorchTrainer, dense_float32

from .conditions import hidden_column_errors, on_backends, ours

FITTED_ROWS = 200
FILLING_PASSES = 3  # as in skdeep
SETTINGS = {"max_iter": 1, "batch_size": 100, "early_stopping": False, "random_state": 0}


def _greedy_layers(X, sizes, batch, by_rbms):
    for size in sizes:
        if by_rbms:
            X = LoopRBM.random(Torch(), X.shape[1], size).fit(X, batch).transform(X)
        else:
            trainer = TorchTrainer.dense([X.shape[1], size, X.shape[1]]).fit(X, X, batch)
            X = trainer.module[:2](trainer.ops.array(X)).detach().numpy()


def _training(model, mlp, widths, pretrained, data, c):
    """`data(n_rows)` gives the input and the targets."""
    X, y = data(c.rows)
    plain, by_rbms = clone(model).set_params(pretrain_iter=0), hasattr(model, "rbms_")

    def for_mlp(X, y):
        return X, dense_float32(y) if y is X else y

    def torch_fit(pretrained=()):
        _greedy_layers(X, pretrained, c.batch, by_rbms)
        TorchTrainer.dense(widths).fit(X, y, c.batch)

    if c.rows > 1:
        yield "fit", ours(clone(model).fit, X, y) | {"torch loop": partial(torch_fit, pretrained)}
        peers = {"torch loop": torch_fit, "scikit-learn": partial(clone(mlp).fit, *for_mlp(X, y))}
        yield "fit (no pre-training)", ours(plain.fit, X, y) | peers
    chunk, first = data(c.batch), data(FITTED_ROWS)
    streaming = clone(mlp).set_params(batch_size=c.batch).partial_fit(*for_mlp(*first), **_all(mlp))
    peers = {
        "torch loop": partial(TorchTrainer.dense(widths).fit, *chunk, c.batch),
        "scikit-learn": partial(streaming.partial_fit, *for_mlp(*chunk)),
    }
    yield "partial_fit", ours(clone(plain).fit(*first).partial_fit, *chunk) | peers


def _all(mlp):
    return {"classes": np.arange(10)} if is_classifier(mlp) else {}


def _loops(model, layers, activation="relu_"):
    weights, biases = model.coefs_[layers], model.intercepts_[layers]
    return on_backends(lambda ops: LoopNetwork(ops, weights, biases, activation))


def supervised(kind, c):
    sizes = (c.hidden, c.hidden)
    model = kind(sizes, pretrain_iter=1, **SETTINGS)
    classifies = is_classifier(model)

    def data(n_rows):
        return c.input(n_rows), c.labels(n_rows).astype(int if classifies else np.float32)

    model.fit(*data(FITTED_ROWS))
    mlp = (MLPClassifier if classifies else MLPRegressor)(hidden_layer_sizes=sizes, **SETTINGS)
    mlp.fit(*data(FITTED_ROWS))
    yield from _training(model, mlp, (c.width, *sizes, 10 if classifies else 1), sizes, data, c)

    (X, y), whole = data(c.rows), _loops(model, slice(None))
    yield "transform", ours(model.transform, X) | _loops(model, slice(-1))(lambda m: m.transform(X))
    uses = {"predict": LoopNetwork.predict if classifies else LoopNetwork.linear_output}
    if classifies:
        uses["predict_proba"] = uses["predict_log_proba"] = LoopNetwork.predict_proba
    for method, use in uses.items():
        peers = whole(partial(use, X=X)) | {"scikit-learn": partial(getattr(mlp, method), X)}
        yield method, ours(getattr(model, method), X) | peers
    if c.rows > 1:
        yield "score", ours(model.score, X, y) | {"scikit-learn": partial(mlp.score, X, y)}


def autoencoder(kind, c):
    embeds = "n_components" in kind().get_params()
    sizes = (c.hidden, c.hidden // 2, 3 if embeds else 16)
    model = kind(3, hidden_layer_sizes=sizes[:-1]) if embeds else kind(sizes)
    model.set_params(pretrain_iter=1, **SETTINGS).fit(c.input(FITTED_ROWS))
    mirrored = (*sizes, *sizes[-2::-1])
    mlp = MLPRegressor(hidden_layer_sizes=mirrored, **SETTINGS)
    widths = (c.width, *mirrored, c.width)
    yield from _training(model, mlp, widths, sizes, lambda n_rows: (c.input(n_rows),) * 2, c)

    X, activation = c.input(), "sigmoid_" if embeds else "relu_"
    encoder, decoder, whole = (
        _loops(model, part, activation) for part in (slice(3), slice(3, None), slice(None))
    )
    yield "transform", ours(model.transform, X) | encoder(lambda m: m.linear_output(X))
    H = c.codes(model.transform(X).astype(np.float32))
    yield "inverse_transform", ours(model.inverse_transform, H) | decoder(lambda m: m.transform(H))
    few = c.input(c.few_rows)
    peers = whole(
        lambda m: hidden_column_errors(dense_float32(few), partial(m.fill, n_passes=FILLING_PASSES))
    )
    for method in ("score_samples", "score"):
        yield method, ours(getattr(model, method), few) | peers
