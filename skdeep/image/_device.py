"""The check of a `device` parameter."""

import functools
from typing import Any

from .._extras import require


@functools.lru_cache(maxsize=8)
def check_device(name: str) -> Any:
    """Return the torch device called `name`, or raise if this machine lacks it."""
    torch = require("torch", "torch")
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except Exception as error:  # Each backend reports its absence with another type.
        raise RuntimeError(
            f"device={name!r} is not available: {error}. It needs a matching GPU and a build "
            'of torch that supports it. Use device="cpu" otherwise.'
        ) from error
    return device
