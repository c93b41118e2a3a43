"""The plain backbone on each runtime that peers.py compares, behind the same two calls."""

import copy
import ctypes
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import llama_cpp
import numpy as np
import torch
from safetensors import safe_open
from transformers import AutoModelForCausalLM, DynamicCache

from emotone.engine._model.backbone import read_json, tensor_files
from emotone.engine._model.bundle import Bundle, decoder_files
from emotone.engine._model.decoding.cache import HostCache
from emotone.engine._model.decoding.decoder import Decoder, Floats
from emotone.engine._model.decoding.llama import Llama
from emotone.engine._model.runtime import usable_cores
from emotone.train._loop import fastest_dtype

ROWS, CAPACITY = 16, 512


class Emotone:
    """`rewind` leaves only the history in some rows. `feed` adds tokens to the first rows, and gives their logits."""

    name = "Emotone, 8 bits"

    def __init__(self, bundle: Bundle, history: list[int]) -> None:
        cache = HostCache(bundle.manifest.decoder, ROWS, CAPACITY, np.float32)
        self._decoder, self._history = Decoder(bundle, "int8", cache, usable_cores()), len(history)
        embeddings = 2 * self._decoder.hidden_size * self._decoder.vocabulary  # They are only looked up.
        self.bytes_a_step = (bundle.folder / decoder_files("int8")[1]).stat().st_size - embeddings
        self._decoder.prefill(0, history, past=0)
        for row in range(1, ROWS):
            cache.copy(0, row, len(history))

    def rewind(self, rows: int) -> None:
        self._length = self._history

    def feed(self, rows: list[list[int]]) -> Floats:
        ids, added = [token for (token,) in rows], np.zeros((len(rows), self._decoder.hidden_size), np.float32)
        logits, _ = self._decoder.step(ids, added, [0] * len(ids), [self._length] * len(ids), middle=False)
        self._length += 1
        return logits.numpy().copy()


class Transformers:
    def __init__(self, backbone: Path, history: list[int]) -> None:
        self._model = AutoModelForCausalLM.from_pretrained(backbone, dtype=fastest_dtype(torch.device("cpu")))
        self.name = f"transformers, {str(self._model.dtype).removeprefix('torch.')}"
        self.bytes_a_step = self._model.get_memory_footprint()
        self._past = self._history = DynamicCache()
        self.feed([history])

    def rewind(self, rows: int) -> None:
        self._past = copy.deepcopy(self._history)
        self._past.batch_repeat_interleave(rows)

    @torch.inference_mode()
    def feed(self, rows: list[list[int]]) -> Floats:
        output = self._model(torch.tensor(rows), past_key_values=self._past, use_cache=True, logits_to_keep=1)
        return output.logits[:, -1].float().numpy()


class LlamaCpp:
    _silence = llama_cpp.llama_log_callback(lambda *_: None)
    llama_cpp.llama_log_set(_silence, ctypes.c_void_p())
    llama_cpp.llama_backend_init()

    def __init__(self, file: Path, history: list[int]) -> None:
        self.name, self.bytes_a_step = f"llama.cpp, {file.stem}", file.stat().st_size
        loading = llama_cpp.llama_model_default_params()
        loading.load_mode = llama_cpp.LLAMA_LOAD_MODE_NONE  # Mapped weights could be paged out between its turns.
        self._model = llama_cpp.llama_model_load_from_file(bytes(file), loading)
        options = llama_cpp.llama_context_default_params()
        options.n_ctx, options.n_batch, options.n_seq_max = ROWS * CAPACITY, ROWS * CAPACITY, ROWS
        options.n_threads = options.n_threads_batch = usable_cores()
        self._context = llama_cpp.llama_init_from_model(self._model, options)
        self._memory = llama_cpp.llama_get_memory(self._context)
        self._vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(self._model))
        self._batch = llama_cpp.llama_batch_init(ROWS * CAPACITY, 0, 1)
        self._history = len(history)
        self.feed([history])
        for row in range(1, ROWS):
            llama_cpp.llama_memory_seq_cp(self._memory, 0, row, -1, -1)

    def __del__(self) -> None:
        llama_cpp.llama_free(self._context)
        llama_cpp.llama_model_free(self._model)

    def rewind(self, rows: int) -> None:
        for row in range(rows):
            llama_cpp.llama_memory_seq_rm(self._memory, row, self._history, -1)

    def feed(self, rows: list[list[int]]) -> Floats:
        batch, ends, at = self._batch, [], 0
        for row, tokens in enumerate(rows):
            for place, token in enumerate(tokens, llama_cpp.llama_memory_seq_pos_max(self._memory, row) + 1):
                batch.token[at], batch.pos[at], batch.logits[at] = token, place, False
                batch.n_seq_id[at], batch.seq_id[at][0] = 1, row
                at += 1
            ends.append(at - 1)
            batch.logits[at - 1], batch.n_tokens = True, at
        if status := llama_cpp.llama_decode(self._context, batch):
            raise RuntimeError(f"llama_decode returned {status}.")
        logits = (llama_cpp.llama_get_logits_ith(self._context, end) for end in ends)
        return np.stack([np.ctypeslib.as_array(row, (self._vocabulary,)) for row in logits])


def quantise(backbone: Path, folder: Path, kinds: list[str]) -> None:
    """Each kind appears in the folder whole or not at all."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as scratch:
        _write_fp16(backbone, source := Path(scratch, "fp16.gguf"))
        for kind in kinds:
            options, partial = llama_cpp.llama_model_quantize_default_params(), Path(scratch, kind)
            options.ftype, options.nthread = gguf.LlamaFileType[f"MOSTLY_{kind}"], usable_cores()
            if llama_cpp.llama_model_quantize(bytes(source), bytes(partial), ctypes.byref(options)):
                raise RuntimeError(f"llama.cpp could not quantise {backbone} to {kind}.")
            partial.rename(folder / f"{kind}.gguf")


def _write_fp16(backbone: Path, file: Path) -> None:
    llama = Llama.of("the backbone", config := read_json(backbone / "config.json"))
    architecture = gguf.MODEL_ARCH.SMOLLM3 if llama.no_rope_layers else gguf.MODEL_ARCH.LLAMA
    writer = gguf.GGUFWriter(file, gguf.MODEL_ARCH_NAMES[architecture], use_temp_file=True)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(llama.positions)
    writer.add_embedding_length(llama.hidden_size)
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(llama.num_hidden_layers)
    writer.add_head_count(llama.num_attention_heads)
    writer.add_head_count_kv(llama.key_value_heads)
    writer.add_layer_norm_rms_eps(llama.rms_norm_eps)
    writer.add_rope_freq_base(llama.rope_theta)
    names = gguf.get_tensor_name_map(architecture, llama.num_hidden_layers)
    for name, shard in tensor_files(backbone).items():
        with safe_open(shard, "pt") as tensors:
            tensor = tensors.get_tensor(name)
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp rotates neighbours, not a head's two halves.
            tensor = tensor.reshape(-1, 2, llama.head_size // 2, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        tensor = tensor.half() if tensor.ndim == 2 else tensor.float()
        writer.add_tensor(names.get_name(name, [".weight"]), tensor.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
