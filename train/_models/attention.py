"""Attention for packed batches, in which most tokens are hidden from one another."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AttentionInterface

PACKED = "packed"
_QUERIES_AT_ONCE = 64


def _attend(
    _module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scaling: float, **_: object
) -> tuple[Tensor, None]:
    """Each run of queries meets only the keys that it can see, so the cost follows the batch and not its square."""
    outputs = []
    with torch.autocast("cpu", enabled=False):  # At these sizes a CPU's fp32 kernel is the faster.
        key, value = key.float(), value.float()
        runs = (torch.split(whole, _QUERIES_AT_ONCE, 2) for whole in (query.float(), mask))
        for queries, bias in zip(*runs, strict=True):
            seen = bias.isfinite()[0, 0].any(0).nonzero()[:, 0]
            keys, values = key.index_select(2, seen), value.index_select(2, seen)
            outputs.append(
                functional.scaled_dot_product_attention(
                    queries, keys, values, bias[..., seen].float(), scale=scaling, enable_gqa=True
                )
            )
    return torch.cat(outputs, 2).transpose(1, 2).to(query.dtype), None


AttentionInterface.register(PACKED, _attend)
