"""ops-file, through ctypes, on files that the gguf and safetensors packages write now. Prints TAP."""

import ctypes as c
import tempfile
from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import save_file

OK, UNSUPPORTED = 0, 3
ops = c.CDLL(".libs/libops.so")
library = c.CDLL(".libs/libops-file.so")
ops.ops_dtype_name.restype = ops.ops_last_error.restype = library.ops_file_describe.restype = c.c_char_p
library.ops_file_find.restype = c.c_int64
random = np.random.default_rng(0)


class Tensor(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        *((name, c.c_int32) for name in ("dtype", "rank", "flags", "layout")),
        *((name, c.c_int64 * 6) for name in ("shape", "stride")),
    ]


def opened(path):
    """Returns None if it is refused."""
    file = c.c_void_p()
    return file if library.ops_file_open(c.byref(file), bytes(path)) == OK else None


def holds(file, name, type_name, shape, data):
    """A tensor of any type is described. If libops has the type, its view has the right bytes."""
    index = c.c_int64(library.ops_file_find(file, name.encode()))
    if library.ops_file_describe(file, index) != f"{type_name} {list(shape)}".encode():
        return False
    view = Tensor()
    status = library.ops_file_tensor(file, name.encode(), c.byref(view))
    if type_name.encode() not in map(ops.ops_dtype_name, range(256)):
        return status == UNSUPPORTED
    return (
        status == OK
        and ops.ops_dtype_name(view.dtype) == type_name.encode()
        and view.shape[: view.rank] == list(shape)
        and c.string_at(view.data, len(data)) == data
    )


def gguf_cases(folder):
    """With 32 rows no padding follows the tensor, so a file that lacks one byte shows that its size is known."""
    for kind, (length, size) in gguf.GGML_QUANT_SIZES.items():
        if kind.name == "Q8_1":  # no file holds it, and the package's size for it is not ggml's
            continue
        name, path = kind.name.lower(), folder / f"{kind.name}.gguf"
        data = random.integers(0, 256, (32, 3 * size), np.uint8)
        writer = gguf.GGUFWriter(path, "test")
        writer.add_tensor("w", data, raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        (folder / "short").write_bytes(path.read_bytes()[:-1])
        read = holds(opened(path), "w", name, (32, 3 * length), data.tobytes())
        yield f"GGUF {name}", read and not opened(folder / "short")


def safetensors_cases(folder):
    for dtype in map(np.dtype, "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split()):
        name = "bool" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}"
        arrays = {f"é{shape}": random.uniform(0, 99, shape).astype(dtype) for shape in [(), (0, 2), (3, 5, 7)]}
        save_file(arrays, folder / name)
        file = opened(folder / name)
        yield f"safetensors {name}", all(holds(file, k, name, v.shape, v.tobytes()) for k, v in arrays.items())


with tempfile.TemporaryDirectory() as scratch:
    number = 0
    for cases in (gguf_cases, safetensors_cases):
        for name, passed in cases(Path(scratch)):
            number += 1
            print("ok" if passed else "not ok", number, "-", name)
            if not passed:
                print("#", ops.ops_last_error())
    print(f"1..{number}")
