"""Writes a Hugging Face folder of the Llama, Qwen2 or Qwen3 architecture as a GGUF file.

usage: to_gguf.py FOLDER FILE [f32|f16|bf16|q8_0|q5_0|q4_0]        It needs the gguf and safetensors packages.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors
from numpy.typing import NDArray

Json = dict[str, Any]
Floats = NDArray[np.float32]
TYPES = gguf.GGMLQuantizationType
ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "qwen2": gguf.MODEL_ARCH.QWEN2, "qwen3": gguf.MODEL_ARCH.QWEN3}


def tensors_in(folder: Path) -> Iterator[tuple[str, Floats]]:
    for shard in sorted(folder.glob("model*.safetensors")) or sys.exit(f"to_gguf.py: {folder} has no safetensors"):
        for name, tensor in safetensors.deserialize(shard.read_bytes()):
            stored = np.frombuffer(tensor["data"], np.uint8)
            yield name, gguf.dequantize(stored, TYPES[tensor["dtype"]]).reshape(tensor["shape"])


def add_rope(out: gguf.GGUFWriter, config: Json, head_size: int) -> None:
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    base = float(rope.get("rope_theta") or config.get("rope_theta") or 10000)
    kind = rope.get("rope_type", rope.get("type", "default"))
    out.add_rope_dimension_count(head_size)
    out.add_rope_freq_base(base)
    if kind == "llama3":
        turns = rope["original_max_position_embeddings"] / 2 / np.pi / base ** (np.arange(0, 1, 2 / head_size))
        kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
        out.add_tensor("rope_freqs.weight", (1 / (kept + (1 - kept) / rope["factor"])).astype(np.float32))
    elif kind == "linear":
        out.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        out.add_rope_scaling_factor(rope["factor"])
    elif kind != "default":
        sys.exit(f"to_gguf.py: the rope scaling '{kind}' is not supported")


def add_shape(out: gguf.GGUFWriter, config: Json, head_size: int) -> None:
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config.get("num_key_value_heads", config["num_attention_heads"]))
    out.add_key_length(head_size)
    out.add_value_length(head_size)
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])


def splitter_name(tokenizer: Json) -> str:
    """GGUF names the rule that cuts text into words, and does not store it."""
    steps = [step["type"] for step in tokenizer["pre_tokenizer"].get("pretokenizers", [])]
    if "Split" in steps:
        return "qwen2" if tokenizer["normalizer"] else "llama-bpe"
    return "smollm" if "Digits" in steps else "gpt-2"


def add_tokenizer(out: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = added["content"], kind
    texts, kinds = zip(*(tokens.get(i, (f"[PAD{i}]", gguf.TokenType.UNUSED)) for i in range(size)), strict=True)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre(splitter_name(tokenizer))
    out.add_token_list(texts)
    out.add_token_types(kinds)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(out, quiet=True)


def convert(folder: Path, path: str, kind: gguf.GGMLQuantizationType) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    architecture = config["model_type"]
    if architecture not in ARCHITECTURES:
        sys.exit(f"to_gguf.py: the architecture '{architecture}' is none of {', '.join(ARCHITECTURES)}")
    for key, usual in {"hidden_act": "silu", "use_sliding_window": False, "partial_rotary_factor": 1}.items():
        if (config.get(key) or (config.get("rope_parameters") or {}).get(key) or usual) != usual:
            sys.exit(f"to_gguf.py: only a {key} of {usual} can be converted")
    head_size = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    out = gguf.GGUFWriter(path, architecture)
    add_shape(out, config, head_size)
    add_rope(out, config, head_size)
    add_tokenizer(out, folder, config["vocab_size"])
    names = gguf.get_tensor_name_map(ARCHITECTURES[architecture], config["num_hidden_layers"])
    for name, values in tensors_in(folder):
        if architecture == "llama" and (
            ".q_proj." in name or ".k_proj." in name
        ):  # rope's pairs become neighbours
            halves = values.reshape(-1, 2, head_size // 2, *values.shape[1:])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        stored = kind if values.ndim == 2 else TYPES.F32
        new_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if new_name is None:
            sys.exit(f"to_gguf.py: GGUF has no name for {name}")
        out.add_tensor(new_name, gguf.quantize(values, stored), raw_dtype=stored)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    wanted = (sys.argv[3:] or ["bf16"])[0].upper()
    if len(sys.argv) not in (3, 4) or wanted not in ("F32", "F16", "BF16", "Q8_0", "Q5_0", "Q4_0"):
        sys.exit(__doc__)
    convert(Path(sys.argv[1]), sys.argv[2], TYPES[wanted])
