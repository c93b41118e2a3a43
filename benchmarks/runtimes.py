"""One generator, with any dial at zero, on each runtime that peers.py compares, behind the same two calls."""

import ctypes
from pathlib import Path

import gguf
import llama_cpp
import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel

from emotone.engine._model.bundle import Bundle
from emotone.engine._model.decoding.cache import HostCache
from emotone.engine._model.decoding.decoder import Decoder, Floats
from emotone.engine._model.decoding.llama import Llama
from emotone.engine._model.runtime import onnxruntime
from emotone.export._weights import Weights

Ids = NDArray[np.int64]

ROWS, CAPACITY = 16, 256


class Emotone:
    def __init__(self, bundle: Bundle, threads: int) -> None:
        self._decoder = Decoder(bundle, "int8", HostCache(bundle.manifest.decoder, ROWS, CAPACITY, np.float32), threads)

    def prefill(self, prompts: Ids) -> None:
        for row, prompt in enumerate(prompts):
            self._decoder.prefill(row, prompt, past=0)
        self._length = prompts.shape[1]

    def step(self, tokens: Ids) -> Floats:
        added = np.zeros((len(tokens), self._decoder.hidden_size), np.float32)
        logits, _ = self._decoder.step(tokens, added, [0] * len(tokens), [self._length] * len(tokens), middle=False)
        self._length += 1
        return logits.numpy().copy()


class HuggingFace:
    """The calls that `generate` makes, on transformers' model or optimum's."""

    def __init__(self, model: PreTrainedModel, **options: int) -> None:
        self.model, self._options = model, options

    @classmethod
    def transformers(cls, weights: Weights) -> "HuggingFace":
        model = AutoModelForCausalLM.from_pretrained(weights.backbone, dtype=torch.float32)
        for name, parameter in model.model.named_parameters():
            parameter.data = torch.from_numpy(weights[f"backbone.{name}"])
        return cls(model.eval(), logits_to_keep=1)

    @classmethod
    def optimum(cls, reference: Path, threads: int) -> "HuggingFace":
        from optimum.onnxruntime import ORTModelForCausalLM  # After Emotone has turned onnxruntime's telemetry off.

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        config = AutoConfig.from_pretrained(reference)
        return cls(ORTModelForCausalLM.from_pretrained(reference, config=config, session_options=options))

    def prefill(self, prompts: Ids) -> None:
        self._past, self._length = None, 0
        self._run(prompts)

    def step(self, tokens: Ids) -> Floats:
        return self._run(tokens[:, None])

    @torch.inference_mode()
    def _run(self, ids: Ids) -> Floats:
        rows, start = len(ids), self._length
        self._length += ids.shape[1]
        output = self.model(
            input_ids=torch.tensor(ids),
            attention_mask=torch.ones(rows, self._length, dtype=torch.int64),
            position_ids=torch.arange(start, self._length).repeat(rows, 1),
            past_key_values=self._past,
            use_cache=True,
            **self._options,
        )
        self._past = output.past_key_values
        return output.logits[:, -1].numpy()


class LlamaCpp:
    _silence = llama_cpp.llama_log_callback(lambda *_: None)

    def __init__(self, file: Path, threads: int) -> None:
        llama_cpp.llama_log_set(self._silence, ctypes.c_void_p())
        llama_cpp.llama_backend_init()
        model = llama_cpp.llama_model_load_from_file(bytes(file), llama_cpp.llama_model_default_params())
        options = llama_cpp.llama_context_default_params()
        options.n_ctx, options.n_seq_max = ROWS * CAPACITY, ROWS
        options.n_threads = options.n_threads_batch = threads
        self._context = llama_cpp.llama_init_from_model(model, options)
        self._vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model))
        self._batch = llama_cpp.llama_batch_init(ROWS * CAPACITY, 0, 1)

    def prefill(self, prompts: Ids) -> None:
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self._context), False)
        self._length = 0
        self._run(prompts)

    def step(self, tokens: Ids) -> Floats:
        self._run(tokens[:, None])
        rows = (llama_cpp.llama_get_logits_ith(self._context, row) for row in range(len(tokens)))
        return np.stack([np.ctypeslib.as_array(row, (self._vocabulary,)) for row in rows])

    def _run(self, ids: Ids) -> None:
        batch = self._batch
        batch.n_tokens = ids.size
        for at, ((row, place), token) in enumerate(np.ndenumerate(ids)):
            batch.token[at], batch.pos[at], batch.logits[at] = token, self._length + place, place == ids.shape[1] - 1
            batch.n_seq_id[at], batch.seq_id[at][0] = 1, row
        if status := llama_cpp.llama_decode(self._context, batch):
            raise RuntimeError(f"llama_decode returned {status}.")
        self._length += ids.shape[1]


def write_gguf(weights: Weights, file: Path) -> None:
    """In Q8_0, which has Emotone's bit width."""
    llama = Llama.of("the backbone", weights.config)
    architecture = gguf.MODEL_ARCH.SMOLLM3 if llama.no_rope_layers else gguf.MODEL_ARCH.LLAMA
    writer = gguf.GGUFWriter(file, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(weights.config["vocab_size"])
    writer.add_context_length(llama.positions)
    writer.add_embedding_length(llama.hidden_size)
    writer.add_feed_forward_length(weights.config["intermediate_size"])
    writer.add_block_count(llama.num_hidden_layers)
    writer.add_head_count(llama.num_attention_heads)
    writer.add_head_count_kv(llama.key_value_heads)
    writer.add_layer_norm_rms_eps(llama.rms_norm_eps)
    writer.add_rope_freq_base(llama.rope_theta)
    names = gguf.get_tensor_name_map(architecture, llama.num_hidden_layers)
    with torch.device("meta"):
        layout = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(weights.backbone)).model
    for name, _ in layout.named_parameters():
        tensor = weights[f"backbone.{name}"]
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp rotates neighbours, not a head's two halves.
            tensor = tensor.reshape(-1, 2, llama.head_size // 2, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if tensor.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(f"model.{name}", [".weight"]), gguf.quantize(tensor, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
