"""RBMs as plain loops, on either backend."""

from itertools import pairwise

import numpy as np
import torch


class LoopRBM:
    """Binary units. The methods named as skdeep's take and return host arrays."""

    default_rate = 0.1

    def __init__(self, ops, weights, visible_bias, hidden_bias):
        self.ops, self.xp = ops, ops.xp
        self.W, self.a, self.b = (
            ops.array(np.array(values, order="C"))
            for values in (weights, visible_bias, hidden_bias)
        )

    @classmethod
    def random(cls, ops, n_visible, n_hidden):
        weights = np.random.default_rng(0).standard_normal((n_visible, n_hidden), np.float32) / 100
        return cls(ops, weights, np.zeros(n_visible), np.zeros(n_hidden))

    @classmethod
    def like(cls, ops, rbm):
        return cls(ops, rbm.components_.T, rbm.intercept_visible_, rbm.intercept_hidden_)

    @property
    def components_(self):
        return self.ops.to_host(self.W).T

    @property
    def intercept_visible_(self):
        return self.ops.to_host(self.a)

    @property
    def intercept_hidden_(self):
        return self.ops.to_host(self.b)

    def up(self, v):
        return self.ops.affine(v, self.W, self.b)

    def down(self, h):
        return self.ops.affine(h, self.W.T, self.a)

    def _hidden_mean(self, field):
        return self.ops.sigmoid_(field)

    _visible_mean = _hidden_mean

    def _draw_visible(self, mean):
        return self.ops.coin(mean)

    def draw_hidden(self, field):
        """Leaves the means in `field`."""
        return self.ops.coin(self._hidden_mean(field))

    def _mean_and_state(self, visible_field):
        mean = self._visible_mean(visible_field)
        return mean, self._draw_visible(mean)

    def next_visible(self, h):
        return self._mean_and_state(self.down(h))[1]

    def next_hidden(self, v):
        return self.draw_hidden(self.up(v))

    def _contrasts(self, X, batch, n_epochs):
        """For each step of PCD-1, the data over the chains, and their hidden means with signs."""
        X, h = self.ops.array(X), self.ops.array(np.zeros((batch, len(self.b))))
        sign = self.ops.array(np.repeat([1, -1], batch))
        for start in np.tile(range(0, len(X) - batch + 1, batch), n_epochs).tolist():
            v = self.xp.concatenate([X[start : start + batch], self.next_visible(h)])
            mean = self.up(v)
            self._hidden_mean(mean[:batch])
            h = self.draw_hidden(mean[batch:])
            mean[batch:] *= -1
            yield v, mean, sign

    def fit(self, X, batch, n_epochs=1):
        """SGD, as in scikit-learn, with both phases in one product."""
        rate = self.default_rate / batch
        for v, mean, sign in self._contrasts(X, batch, n_epochs):
            self.ops.add_product(self.W, v.T, mean, rate)
            self.a += rate * (sign @ v)
            self.b += rate * mean.sum(0)
        self.ops.to_host(self.b)  # waits for a GPU
        return self

    def fit_adam(self, X, batch, n_epochs=1):
        """On the torch backend only."""
        adam = torch.optim.Adam([self.W, self.a, self.b], 1e-3, maximize=True, fused=True)
        for v, mean, sign in self._contrasts(X, batch, n_epochs):
            self.W.grad, self.a.grad, self.b.grad = v.T @ mean, sign @ v, mean.sum(0)
            adam.step()
        return self

    def transform(self, X):
        return self.ops.to_host(self._hidden_mean(self.up(self.ops.operand(X))))

    def inverse_transform(self, H):
        return self.ops.to_host(self._visible_mean(self.down(self.ops.operand(H))))

    def gibbs(self, X, n_steps=1):
        v = self.ops.operand(X)
        for _ in range(n_steps):
            v = self.next_visible(self.next_hidden(v))
        return self.ops.to_host(v)

    def free_energy(self, X):
        v = self.ops.operand(X)
        return self.ops.to_host(-(v @ self.a) - self.ops.softplus(self.up(v)).sum(1))

    def pseudo_likelihood(self, X):
        """The exact sum over all units, where scikit-learn samples one."""
        v, softplus = self.ops.array(X), self.ops.softplus
        scores = []
        for field, sign in zip(self.up(v), 1 - 2 * v, strict=True):
            flipped = softplus(sign[:, None] * self.W + field).sum(1)
            scores.append(-softplus(flipped - softplus(field).sum() + sign * self.a).sum().item())
        return np.array(scores)

    def _tempered_sweep(self, hidden_field, beta, base):
        hidden_field *= beta
        h = self.draw_hidden(hidden_field)
        field = self.down(h)
        if beta < 1:
            field *= beta
            field += (1 - beta) * base
        return self._visible_mean(field)

    def anneal(self, base, n_chains, n_temperatures):
        """AIS from independent units with the biases `base`. Returns log Z and the last states."""
        ops, base = self.ops, self.ops.array(base)
        v = ops.coin(ops.sigmoid_(ops.array(np.zeros((n_chains, 1))) + base))
        betas, tilt = np.linspace(0, 1, n_temperatures).tolist(), self.a - base
        log_weights = self.xp.asarray(v[:, 0] * 0, dtype=self.xp.float64)
        for before, after in pairwise(betas):
            field = self.up(v)
            log_weights += (ops.softplus(after * field) - ops.softplus(before * field)).sum(1)
            log_weights += (after - before) * (v @ tilt)
            v = ops.coin(self._tempered_sweep(field, after, base))
        log_z = np.logaddexp.reduce(ops.to_host(log_weights)) - np.log(n_chains)
        return log_z + ops.softplus(base).sum().item() + len(self.b) * np.log(2), ops.to_host(v)

    def impute(self, X, n_restarts, n_sweeps):
        """The mean over clamped Gibbs sweeps. The restarts run side by side."""
        shape, X = (n_restarts, *X.shape), self.xp.tile(self.ops.array(X), (n_restarts, 1))
        unknown, v = self.xp.isnan(X), self.xp.nan_to_num(X)
        total = v * 0
        for _ in range(n_sweeps):
            mean, state = self._mean_and_state(self.down(self.next_hidden(v)))
            total += mean
            v = self.xp.where(unknown, state, X)
        return self.ops.to_host(self.xp.where(unknown, total / n_sweeps, X)).reshape(shape).mean(0)


class GaussianLoopRBM(LoopRBM):
    """Gaussian visible units under noisy rectifiers. It neither scales nor learns variances."""

    default_rate = 1e-3

    def free_energy(self, X):
        """With binary hidden units."""
        v = self.ops.array(X)
        return self.ops.to_host((v * v).sum(1)) / 2 + super().free_energy(X)

    def _hidden_mean(self, field):
        return self.ops.relu_(field)

    def draw_hidden(self, field):
        noise = self.ops.normal(field)
        noise *= self.xp.sqrt(self.ops.sigmoid_(field * 1))
        noise += field
        self._hidden_mean(field)
        return self.ops.relu_(noise)

    def _visible_mean(self, field):
        return field

    def _draw_visible(self, mean):
        # Without a bound the chains overflow, and infinities distort the timing.
        noise = self.ops.normal(mean)
        noise += mean
        return self.xp.clip(noise, -5, 5, out=noise)


class ContinuousLoopRBM(LoopRBM):
    """Chen and Murray's units: a sigmoid of the field plus noise. It learns no slopes."""

    def _state(self, field):
        noise = self.ops.normal(field)
        noise *= 0.2
        noise += field
        return self.ops.sigmoid_(noise)

    def draw_hidden(self, field):
        state = self._state(field)
        self._hidden_mean(field)
        return state

    def next_hidden(self, v):
        return self._state(self.up(v))

    def next_visible(self, h):
        return self._state(self.down(h))

    def _mean_and_state(self, visible_field):
        state = self._state(visible_field)
        return self._visible_mean(visible_field), state
