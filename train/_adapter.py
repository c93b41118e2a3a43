"""A frozen pretrained backbone with a small trainable LoRA adapter: only the adapter ships."""

from pathlib import Path

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from torch import nn
from transformers import AutoModel, PreTrainedModel

from emotone.engine._errors import TrainingError
from emotone.train._recipe import BaseRecipe

ADAPTER_SCALE = 2


def adapted_backbone(
    folder: Path, recipe: BaseRecipe, dtype: torch.dtype, first_layer: int = 0, **options: bool
) -> PreTrainedModel:
    # On sequences this short, plain attention trains twice as fast on a CPU as the fused kernel.
    backbone: PreTrainedModel = AutoModel.from_pretrained(
        folder, dtype=dtype, use_safetensors=True, attn_implementation="eager", **options
    )
    if not recipe.adapter_modules:
        raise TrainingError("adapter_modules is empty. Name the backbone's layers that the adapter is to change.")
    if first_layer >= (depth := backbone.config.num_hidden_layers):
        raise TrainingError(f"This backbone has {depth} layers. Lower first_adapted_layer.")
    rank = recipe.adapter_rank
    adapter = LoraConfig(
        r=rank,
        lora_alpha=ADAPTER_SCALE * rank,
        target_modules=recipe.adapter_modules,
        layers_to_transform=list(range(first_layer, depth)) if first_layer else None,
        layers_pattern="layers" if first_layer else None,
        fan_in_fan_out=backbone.config.model_type == "openai-gpt",  # It stores its matrices transposed.
    )
    try:
        inject_adapter_in_model(adapter, backbone)
    except ValueError:
        layers = {name.split(".")[-1] for name, layer in backbone.named_modules() if isinstance(layer, nn.Linear)}
        raise TrainingError(
            f"adapter_modules does not fit this backbone. Name some of its linear layers: {', '.join(sorted(layers))}."
        ) from None
    for module in backbone.modules():
        if isinstance(module, LoraLayer):
            # The optimiser needs fp32 weights, but autocast would at once undo a cast of the inputs to match.
            module.lora_A.float()
            module.lora_B.float()
            module.cast_input_dtype_enabled = False
        elif isinstance(module, nn.Dropout):
            module.p = 0  # Slow on a CPU, and so small an adapter hardly overfits.
    return backbone


def set_strength(model: nn.Module, strength: float) -> None:
    for module in model.modules():
        if isinstance(module, LoraLayer):
            module.set_scale("default", strength)


def merge_adapter(model: nn.Module) -> None:
    """Fold the adapter into the backbone's weights, leaving plain layers."""
    for name, module in list(model.named_modules()):
        if isinstance(module, LoraLayer):
            module.merge()
            model.set_submodule(name, module.get_base_layer())
