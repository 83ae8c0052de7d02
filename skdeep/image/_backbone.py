"""Pretrained networks: loaded once per process, and run from pixels to feature maps."""

import functools
import inspect
import math
import os
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .._extras import require
from ._pixels import standardise
from ._streamlining import fold_normalisation, use_fast_products

_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
# transformers patches torch's global state while it builds a model.
_LOADING = threading.Lock()


@dataclass(frozen=True)
class Backbone:
    """A frozen network with the pixel statistics that it was trained on."""

    model: Any
    mean: np.ndarray
    std: np.ndarray
    forward_options: dict[str, bool]

    def __call__(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Map square uint8 images (n, size, size, 3) to class tokens and feature maps.

        The tokens have shape (n, channels), or (n, 0) for a network without one, and the
        maps (n, height, width, channels).
        """
        torch = require("torch", "torch")
        # Permuting without a copy keeps the channels last, which convolutions run fastest on.
        inputs = torch.from_numpy(standardise(pixels, self.mean, self.std)).permute(0, 3, 1, 2)
        with torch.inference_mode():
            inputs = inputs.to(self.model.device, self.model.dtype)
            output = self.model(pixel_values=inputs, **self.forward_options)
            states = output.last_hidden_state.float().cpu().numpy()
        if states.ndim == 4:
            return states[:, :0, 0, 0], states.transpose(0, 2, 3, 1)

        # A transformer lists its class token and any register tokens before the patches.
        n_images, n_tokens, n_channels = states.shape
        patch_size = getattr(self.model.config, "patch_size", 1)
        side = min(math.isqrt(n_tokens), pixels.shape[1] // patch_size)
        maps = states[:, -side * side :].reshape(n_images, side, side, n_channels)
        return states[:, 0, : n_channels if n_tokens > side * side else 0], maps


def load_backbone(name: str | os.PathLike, device: Any, precision: str) -> Backbone:
    """Return the network with this Hugging Face id, or in this folder, ready to run."""
    name, saved_at = os.fspath(name), None
    if os.path.isdir(name):
        # A model saved again in the same folder must not come from the cache.
        name = os.path.abspath(name)
        saved_at = max((file.stat().st_mtime_ns for file in Path(name).iterdir()), default=0)
    if precision == "auto":
        # An older torch cannot tell, and gets float32.
        capabilities: Any = getattr(require("torch", "torch").cpu, "get_capabilities", dict)
        native = capabilities().get("avx512_bf16")
        precision = "bfloat16" if native and device.type == "cpu" else "float32"
    with _LOADING:
        return _load(name, saved_at, device, precision)


@functools.lru_cache(maxsize=2)
def _load(name: str, saved_at: int | None, device: Any, precision: str) -> Backbone:
    torch = require("torch", "torch")
    transformers = require("transformers", "torch")
    try:
        model, report = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
        )
    except MemoryError:
        raise
    except Exception as error:  # The hub client and each weight format have their own types.
        raise OSError(
            f"Cannot load the backbone {name!r}. Give the id of a model on huggingface.co "
            "(the first use needs a connection) or a folder written by save_pretrained. "
            f"The cause: {error}"
        ) from error

    # transformers fills gaps with random numbers. Only the pooler, which we skip, may have any.
    missing = sorted(key for key in report["missing_keys"] if "pooler" not in key)
    if missing:
        raise OSError(
            f"Cannot load the backbone {name!r}: its files lack {len(missing)} of the "
            f"network's weights, such as {missing[0]!r}."
        )
    model = getattr(model, "vision_model", model)
    arguments = inspect.signature(model.forward).parameters
    if "pixel_values" not in arguments:
        raise ValueError(f"The backbone {name!r} is a {type(model).__name__}: it takes no images.")

    fold_normalisation(model.eval())
    model.requires_grad_(False).to(
        device, getattr(torch, precision), memory_format=torch.channels_last
    )
    if device.type == "cpu":
        use_fast_products(model)
    options = {key: True for key in ["interpolate_pos_encoding"] if key in arguments}
    return Backbone(model, *_pixel_statistics(name), options)


def _pixel_statistics(name: str) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation per channel, on a scale of 0 to 255."""
    processor = require("transformers.image_processing_base", "torch").ImageProcessingMixin
    settings = dict(_IMAGENET)
    # save_pretrained on a model alone writes no preprocessor settings.
    if not os.path.isdir(name) or any(Path(name).glob("*processor_config.json")):
        settings |= processor.get_image_processor_dict(name)[0]
    mean, std = (255 * np.asarray(settings[key], np.float32) for key in _IMAGENET)
    if not settings.get("do_normalize", True):
        return np.zeros_like(mean), np.full_like(std, 255)
    return mean, std
