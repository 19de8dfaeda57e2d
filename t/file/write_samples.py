"""Writes t/file/samples with the gguf and safetensors packages. Every tensor's elements count up from 0.

usage: write_samples.py FOLDER
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import save_file

Type, Value = gguf.GGMLQuantizationType, gguf.GGUFValueType


def counting(dtype, *shape):
    return np.arange(np.prod(shape)).astype(dtype).reshape(shape)


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_gguf(folder):
    writer = gguf.GGUFWriter(folder / "small.gguf", "sample")
    for bits in (8, 16, 32, 64):
        writer.add_key_value(f"i{bits}", -(2 ** (bits - 1)), Value[f"INT{bits}"])
        writer.add_key_value(f"u{bits}", 2**bits - 1, Value[f"UINT{bits}"])
    writer.add_float32("f32", -0.25)
    writer.add_float64("f64", 0.1)
    writer.add_bool("flag", True)
    writer.add_array("nested", [[1, 2], ["a"]])
    writer.add_array("numbers", list(range(-3, 17)))
    writer.add_array("words", ["café", "", "\x1b[2J\n\0\x9b", "é" * 99])
    writer.add_tensor("matrix", counting("f4", 2, 3))
    writer.add_tensor("blocks", gguf.quantize(counting("f4", 2, 64), Type.Q8_0), raw_dtype=Type.Q8_0)
    writer.add_tensor("lacking", counting("u1", 1, 66), raw_dtype=Type.TQ2_0)
    writer.add_tensor("halves", counting("f2", 2, 1, 8))
    finish(writer)

    # The second part does not state the alignment, and would be misread with the default.
    writer = gguf.GGUFWriter(folder / "split.gguf", "sample", split_max_tensors=1)
    writer.add_custom_alignment(64)
    writer.add_tensor("matrix", counting("f4", 2, 3))
    writer.add_tensor("vector", counting("i4", 5))
    finish(writer)


def write_safetensors(folder):
    tensors = {
        "matrix": counting("f4", 2, 3),
        "halves": counting("f2", 2, 1, 8),
        "scalar": counting("i8"),
        "empty": counting("f4", 0, 3),
        "lacking": counting("u2", 2),
        "deep": counting("u1", 1, 1, 1, 1, 1, 1, 2),
    }
    save_file(tensors, folder / "small.safetensors", {"format": "café"})

    shards = {"matrix": "shard-1.safetensors", "halves": "shard-2.safetensors"}
    for name, shard in shards.items():
        save_file({name: tensors[name]}, folder / shard, {"format": "pt"})
    index = {"metadata": {"total_size": 56}, "weight_map": shards}
    (folder / "shards.index.json").write_text(json.dumps(index, indent=2) + "\n")


write_gguf(Path(sys.argv[1]))
write_safetensors(Path(sys.argv[1]))
