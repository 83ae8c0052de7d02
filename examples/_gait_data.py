"""Silhouettes of people who walk and run, real or drawn, and the period of a sequence."""

import os
from pathlib import Path

import numpy as np
from sklearn.utils import Bunch

PAPER_LAYERS = (1000, 500, 250, 100)


def load_gait(path: Path | None) -> Bunch:
    """`frames` in time order, each one's `sequence`, `person` and `action`, and fitting `layers`.

    They come from the given file, or from SKDEEP_DATA, or else are drawn.
    """
    if path is None and "SKDEEP_DATA" in os.environ:
        path = Path(os.environ["SKDEEP_DATA"], "weizmann_walk_run.npz")
    if path is None:
        return draw_gait()
    with np.load(path) as file:
        labels = {name: file[name] for name in ("sequence", "person", "action")}
        # The paper's 93 x 61 frame.
        return Bunch(frames=file["aligned"][:, 17:110, 17:78] > 0, layers=PAPER_LAYERS, **labels)


def draw_gait() -> Bunch:
    """Seven stick figures of different builds. Each walks and runs at a pace of its own."""
    frames, labels = [], []
    for i, person in enumerate("abcdefg"):
        for action, period, lean in [("walk", 13 + i / 2, 0.0), ("run", 9 + i / 4, 0.25)]:
            for t in range(48):
                frames.append(_figure(2 * np.pi * t / period, lean, 0.8 + i / 8, 6.5 + i % 3))
                labels.append((f"{person}_{action}", person, action))
    sequence, person, action = np.transpose(labels)
    return Bunch(
        frames=np.array(frames), layers=(128, 64), sequence=sequence, person=person, action=action
    )


def _figure(phase: float, lean: float, girth: float, height: float) -> np.ndarray:
    """Points are complex numbers: the column, plus i times the row."""

    def limb(start: complex, angle: float, length: float) -> np.ndarray:
        return start + np.linspace(0, length, 12) * 1j * np.exp(-1j * angle)

    hip = 11 + 17j
    trunk = limb(hip, np.pi - lean, height + 3)
    parts = [(trunk, girth + 0.7), (limb(trunk[-1], np.pi - lean, 3.5)[-1:], 2.2)]
    # A silhouette cannot tell left from right, so half a stride is one period.
    for side in (phase / 2, phase / 2 + np.pi):
        swing = (0.5 + lean) * np.sin(side)
        thigh = limb(hip, swing, 6.5)
        shin = limb(thigh[-1], swing - (0.5 + 2 * lean) * (1 + np.cos(side)), 6.5)
        parts += [(thigh, girth), (shin, girth), (limb(trunk[-1], -1.2 * swing, 8), 0.8)]
    pixels = np.arange(23) + 1j * np.arange(32)[:, None]
    return np.any([np.abs(pixels[..., None] - at).min(axis=2) <= r for at, r in parts], axis=0)


def period(rows: np.ndarray) -> float:
    """The lag, in frames, of the first deep dip in the distance between rows; NaN if none."""
    rows = rows.reshape(len(rows), -1).astype(float)
    lags = range(1, 2 * len(rows) // 3)
    distances = np.array([0, *(np.mean((rows[lag:] - rows[:-lag]) ** 2) for lag in lags)])
    for lag in lags[1:-1]:
        before, here, after = distances[lag - 1 : lag + 2]
        if before > here <= after and here < 0.8 * distances[:lag].max():
            # The lowest point of the parabola through the three.
            return lag + (before - after) / (2 * (before - 2 * here + after))
    return np.nan
