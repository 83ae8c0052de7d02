"""A frozen network, rewritten so that one CPU thread runs it fast on one image."""

from collections.abc import Callable
from typing import Any

from .._extras import require

Layer = Callable[[Any], Any]

# torch rearranges a convolution's weights on every call. From this many channels on, the map is
# small, and cutting it into patches costs less.
_MANY_CHANNELS = 256


def fold_normalisation(model: Any) -> None:
    """Merge each batch normalisation into its convolution. Do so before rounding the weights."""
    nn: Any = require("torch", "torch").nn
    for block in list(model.modules()):
        # transformers gives these two names to a convolution and the layer that follows it.
        pair = [getattr(block, name, None) for name in ("convolution", "normalization")]
        if [type(layer) for layer in pair] == [nn.Conv2d, nn.BatchNorm2d]:
            block.convolution = nn.utils.fuse_conv_bn_eval(*pair)
            block.normalization = nn.Identity()
            if isinstance(getattr(block, "activation", None), nn.ReLU):
                block.activation.inplace = True


def use_fast_products(model: Any) -> None:
    """Run a CPU model's dense layers, and its convolutions that gain by it, as plain products."""
    torch = require("torch", "torch")
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return
    for layer in model.modules():
        if type(layer) is torch.nn.Linear:
            layer.forward = _product(layer.weight, layer.bias)
        elif type(layer) is torch.nn.Conv2d and _suits_a_product(layer):
            layer.forward = _product_of_patches(layer)


def _suits_a_product(layer: Any) -> bool:
    is_plain = (layer.groups, layer.dilation, layer.padding_mode) == (1, (1, 1), "zeros")
    gains = layer.kernel_size == (1, 1) or layer.in_channels >= _MANY_CHANNELS
    return is_plain and gains and not isinstance(layer.padding, str)


def _product(weight: Any, bias: Any) -> Layer:
    torch = require("torch", "torch")
    linear = torch.nn.functional.linear
    if weight.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        # Ordinary float32 tensors go to MKL, which has half of oneDNN's speed on an AMD processor.
        weight = weight.to_mkldnn()
        return lambda inputs: linear(inputs.to_mkldnn(), weight, bias).to_dense()
    weight = weight.T.contiguous().T  # A row for each input is the layout that the kernels read.
    return lambda inputs: linear(inputs.contiguous(), weight, bias)


def _product_of_patches(layer: Any) -> Layer:
    pad = require("torch", "torch").nn.functional.pad
    product = _product(layer.weight.permute(0, 2, 3, 1).flatten(1), layer.bias)
    (height, width), (down, across), (top, left) = layer.kernel_size, layer.stride, layer.padding

    def forward(maps: Any) -> Any:
        cells = maps.permute(0, 2, 3, 1)
        if top or left:
            cells = pad(cells, (0, 0, left, left, top, top))
        patches = cells.unfold(1, height, down).unfold(2, width, across)
        return product(patches.permute(0, 1, 2, 4, 5, 3).flatten(3)).permute(0, 3, 1, 2)

    return forward
