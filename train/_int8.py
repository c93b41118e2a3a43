"""Runs a backbone's frozen layers in 8-bit arithmetic, which trains much faster on a CPU."""

from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

_BLOCK = 64
_WEIGHT_RANGE = 63  # With a wider range, AVX2's 16-bit sums of two products would overflow.
_INPUT_RANGE = 127
_INPUT_ZERO = 128


def quantise_frozen_layers(backbone: nn.Module) -> None:
    for name in [name for name, _ in backbone.named_modules()]:
        layer = backbone.get_submodule(name)  # One at a time, so that each is freed as it is replaced.
        if not isinstance(layer, nn.Linear | Conv1D):
            continue
        if not layer.weight.requires_grad and all(size % _BLOCK == 0 for size in layer.weight.shape):
            backbone.set_submodule(name, Int8Linear(layer))


class Int8Linear(nn.Module):
    """A frozen linear layer that still passes gradients back to its input."""

    def __init__(self, layer: nn.Linear | Conv1D) -> None:
        super().__init__()
        self.bias = layer.bias
        weight = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
        self._matrices = _Matrix(weight), _Matrix(weight.T)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = _Product.apply(inputs, *self._matrices)  # type: ignore[no-untyped-call]
        return outputs if self.bias is None else outputs + self.bias


class _Matrix:
    """Multiplies by the transpose of a weight. Each row, of the weight and of the input, has a scale of its own.

    Both are first turned by the same Hadamard rotation. That leaves their product as it is, and spreads out a language
    model's few huge activations, which would otherwise round the rest of their row to zero.
    """

    def __init__(self, weight: Tensor) -> None:
        self._rotation = reduce(torch.kron, [torch.tensor([[1.0, 1.0], [1.0, -1.0]])] * 6) / _BLOCK**0.5
        rows, scales = self._scaled(weight.float(), _WEIGHT_RANGE)
        packed = torch.ops.onednn.qlinear_prepack(rows.round_().to(torch.int8), [_BLOCK, weight.shape[1]])
        self._weight = packed, scales[:, 0], torch.zeros(len(weight), dtype=torch.int64)

    def __call__(self, inputs: Tensor) -> Tensor:
        rows, scales = self._scaled(inputs, _INPUT_RANGE)
        rounded = rows.add_(_INPUT_ZERO + 0.5).to(torch.uint8)
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, _INPUT_ZERO, *self._weight, None, 1.0, 0, inputs.dtype, "none", [], ""
        )
        return product.mul_(scales).view(*inputs.shape[:-1], -1)

    def _scaled(self, values: Tensor, limit: int) -> tuple[Tensor, Tensor]:
        rows = (values.reshape(-1, _BLOCK) @ self._rotation.to(values.dtype)).view(-1, values.shape[-1]).float()
        scales = rows.abs().amax(-1, keepdim=True).clamp_(min=1e-30) / limit
        return rows.div_(scales), scales


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, matrix: _Matrix, transposed: _Matrix) -> Tensor:
        context.transposed = transposed
        return matrix(inputs)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return context.transposed(gradients[0]), None, None
