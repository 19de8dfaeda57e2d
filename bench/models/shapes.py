"""Writes GGUF files of well-known shapes with random weights, which take the same time as trained ones."""

import argparse
from pathlib import Path
from typing import NamedTuple

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind
from numpy.typing import NDArray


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
TYPES = ("f16", "bf16", "q8_0", "q5_0", "q4_0", "q4_k_m", "q5_k_m")
DISTINCT_ROWS = 61  # quantising them all would take minutes
DEVIATION = 0.02

# The gguf package cannot quantise to these, so their blocks are random bytes. Here is where a block has its f16
# factors, and what they are for weights with a mean of 0 and a deviation of about 1.
FACTORS = {
    Kind.Q4_K: (0, [1 / 260, 7.5 / 260]),
    Kind.Q5_K: (0, [1 / 530, 15.5 / 530]),
    Kind.Q6_K: (208, [1 / 1370]),
}
FOR_SHORT_ROWS = {Kind.Q4_K: Kind.Q5_0, Kind.Q5_K: Kind.Q5_1, Kind.Q6_K: Kind.Q8_0}


def matrices_of(shape: Shape) -> dict[str, tuple[int, int]]:
    width, kv_width = shape.width, shape.width // shape.heads * shape.kv_heads
    layer = {"attn_q": (width, width), "attn_k": (kv_width, width), "attn_v": (kv_width, width)}
    layer |= {"attn_output": (width, width), "ffn_down": (width, shape.hidden)}
    layer |= dict.fromkeys(("ffn_gate", "ffn_up"), (shape.hidden, width))
    ends = dict.fromkeys(
        ["token_embd"] if shape.ties_head else ["token_embd", "output"], (shape.vocabulary, width)
    )
    return ends | {f"blk.{i}.{name}": size for i in range(shape.layers) for name, size in layer.items()}


def gets_more_bits(name: str, shape: Shape) -> bool:
    """In the mixes that llama.cpp names _M: the head, and two matrices of half of the layers."""
    if not name.startswith("blk."):
        return name == "output" or shape.ties_head
    _, number, role = name.split(".")
    layer, eighth = int(number), shape.layers // 8
    is_outer = not eighth <= layer < 7 * shape.layers // 8
    return role in ("attn_v", "ffn_down") and (is_outer or (layer - eighth) % 3 == 2)


def kind_of(name: str, columns: int, shape: Shape, type_name: str) -> Kind:
    if not type_name.endswith("_m"):
        return Kind[type_name.upper()]
    kind = Kind.Q6_K if gets_more_bits(name, shape) else Kind[type_name.removesuffix("_m").upper()]
    return FOR_SHORT_ROWS[kind] if columns % gguf.QK_K else kind


def random_rows(random: np.random.Generator, columns: int, kind: Kind) -> NDArray[np.generic]:
    if kind not in FACTORS:
        return np.asarray(
            gguf.quantize(random.standard_normal((DISTINCT_ROWS, columns), np.float32) * DEVIATION, kind)
        )
    length, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = random.integers(0, 256, (DISTINCT_ROWS, columns // length, size), np.uint8)
    start, factors = FACTORS[kind]
    blocks[..., start : start + 2 * len(factors)] = (np.array(factors) * DEVIATION).astype("<f2").view(np.uint8)
    return blocks.reshape(DISTINCT_ROWS, -1)


def add_tokenizer(out: gguf.GGUFWriter, size: int) -> None:
    """Each "a" of a text is a token, and no token ends a reply."""
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("gpt-2")
    out.add_token_list(["a", "b", "ab", *(f"[{number}]" for number in range(3, size))])
    out.add_token_merges(["a b"])


def write_model(path: Path, shape: Shape, type_name: str) -> int:
    """Returns the bytes of weights that one token reads."""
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
        kind = kind_of(name, columns, shape, type_name)
        weights = random_rows(random, columns, kind)[np.arange(rows) % DISTINCT_ROWS]
        out.add_tensor(f"{name}.weight", weights, raw_dtype=kind)
        read += weights.nbytes if name != "token_embd" or shape.ties_head else 0
    for name in "output", *(f"blk.{i}.{block}" for i in range(shape.layers) for block in ("attn", "ffn")):
        out.add_tensor(f"{name}_norm.weight", np.ones(shape.width, np.float32))
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    return read


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("type", choices=TYPES)
    parser.add_argument("file", type=Path)
    args = parser.parse_args()
    write_model(args.file, SHAPES[args.shape], args.type)


if __name__ == "__main__":
    main()
