"""Writes GGUF files of well-known shapes with random weights, which take the same time as trained ones."""

from pathlib import Path
from typing import NamedTuple

import gguf
import numpy as np


class Shape(NamedTuple):
    layers: int
    width: int
    hidden: int
    heads: int
    kv_heads: int
    vocabulary: int
    ties_head: bool = True


SHAPES = {
    "135M": Shape(layers=30, width=576, hidden=1536, heads=9, kv_heads=3, vocabulary=49152),  # SmolLM2
    "1B": Shape(layers=16, width=2048, hidden=8192, heads=32, kv_heads=8, vocabulary=128256),  # Llama 3.2
    "8B": Shape(layers=32, width=4096, hidden=14336, heads=32, kv_heads=8, vocabulary=128256, ties_head=False),
}
DISTINCT_ROWS = 61  # quantising them all would take minutes


def matrices_of(shape: Shape) -> dict[str, tuple[int, int]]:
    width, kv_width = shape.width, shape.width // shape.heads * shape.kv_heads
    layer = {"attn_q": (width, width), "attn_k": (kv_width, width), "attn_v": (kv_width, width)}
    layer |= {"attn_output": (width, width), "ffn_down": (width, shape.hidden)}
    layer |= dict.fromkeys(("ffn_gate", "ffn_up"), (shape.hidden, width))
    ends = dict.fromkeys(
        ["token_embd"] if shape.ties_head else ["token_embd", "output"], (shape.vocabulary, width)
    )
    return ends | {f"blk.{i}.{name}": size for i in range(shape.layers) for name, size in layer.items()}


def add_tokenizer(out: gguf.GGUFWriter, size: int) -> None:
    """Each "a" of a text is a token, and no token ends a reply."""
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("gpt-2")
    out.add_token_list(["a", "b", "ab", *(f"[{number}]" for number in range(3, size))])
    out.add_token_merges(["a b"])


def write_model(path: Path, shape: Shape, type_name: str) -> int:
    """Returns the bytes of weights that one token reads."""
    kind = gguf.GGMLQuantizationType[type_name.upper()]
    out = gguf.GGUFWriter(path, "llama")
    add_tokenizer(out, shape.vocabulary)
    out.add_vocab_size(shape.vocabulary)
    out.add_context_length(8192)
    out.add_block_count(shape.layers)
    out.add_embedding_length(shape.width)
    out.add_feed_forward_length(shape.hidden)
    out.add_head_count(shape.heads)
    out.add_head_count_kv(shape.kv_heads)
    out.add_layer_norm_rms_eps(1e-5)
    random, read = np.random.default_rng(0), 0
    for name, (rows, columns) in matrices_of(shape).items():
        sample = gguf.quantize(random.standard_normal((DISTINCT_ROWS, columns), np.float32) / 50, kind)
        weights = sample[np.arange(rows) % DISTINCT_ROWS]
        out.add_tensor(f"{name}.weight", weights, raw_dtype=kind)
        read += weights.nbytes if name != "token_embd" or shape.ties_head else 0
    for name in "output", *(f"blk.{i}.{block}" for i in range(shape.layers) for block in ("attn", "ffn")):
        out.add_tensor(f"{name}_norm.weight", np.ones(shape.width, np.float32))
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    return read
