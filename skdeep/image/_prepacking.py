"""Faster CPU inference: a frozen network's weights, rearranged once for oneDNN."""

import contextlib
from collections.abc import Callable
from typing import Any

from .._extras import require


def prepack(model: Any) -> None:
    """Make the dense layers of a CPU model run on packed weights.

    Otherwise torch rearranges the weights on every call, and gives float32 products to MKL,
    which ran them at half of oneDNN's speed on an AMD processor. Packing convolutions too
    gave no steady gain.
    """
    torch = require("torch", "torch")
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return
    for layer in model.modules():
        # These are the private operators of torch.compile. If one fails, the layer stays as it is.
        with contextlib.suppress(AttributeError, RuntimeError, TypeError), torch.no_grad():
            if type(layer) is torch.nn.Linear:
                layer.forward = _packed_linear(layer, torch.ops.mkldnn)


def _packed_linear(layer: Any, operators: Any) -> Callable[[Any], Any]:
    # The row count is only a hint: about the tokens of one image.
    weight, bias = operators._reorder_linear_weight(layer.weight, 256), layer.bias

    def forward(inputs: Any) -> Any:
        return operators._linear_pointwise(inputs, weight, bias, "none", [], "")

    forward(layer.weight[:1])  # Fail now, if at all.
    return forward
