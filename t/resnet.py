"""The ResNet example beside the same network in NumPy, on random weights, and on bad files. Prints TAP."""

import json
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

PROGRAM = sys.argv[1]
random = np.random.default_rng(0)
tensors = {}


def weight(name, values):
    tensors.setdefault(name, values.astype(np.float16 if values.ndim == 4 else np.float32))
    return tensors[name].astype(np.float32)


def windows(x, size, stride):
    padded = np.pad(x, [(size // 2,), (size // 2,), (0,)])
    return sliding_window_view(padded, (size, size), (0, 1))[::stride, ::stride]


def convolve(x, name, norm, outputs, size, stride):
    shape = (outputs, x.shape[2], size, size)
    filters = weight(f"{name}.weight", random.standard_normal(shape, np.float32) / np.sqrt(np.prod(shape[1:])))
    scale, variance = (
        weight(f"{norm}.{part}", random.uniform(0.5, 2, outputs)) for part in ("weight", "running_var")
    )
    shift, mean = (weight(f"{norm}.{part}", random.uniform(-1, 1, outputs)) for part in ("bias", "running_mean"))
    sums = np.tensordot(windows(x, size, stride), filters, ([2, 3, 4], [1, 2, 3]))
    return (sums - mean) / np.sqrt(variance + 1e-5) * scale + shift


def network(x):
    """The first call makes the weights up as it goes."""
    x = windows(convolve(x, "conv1", "bn1", 64, 7, 2).clip(0), 3, 2).max((3, 4))
    for stage in range(4):
        for block in range(2):
            name, channels, stride = f"layer{stage + 1}.{block}", 64 << stage, 2 if stage > 0 == block else 1
            hidden = convolve(x, f"{name}.conv1", f"{name}.bn1", channels, 3, stride).clip(0)
            if stride == 2:
                x = convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", channels, 1, 2)
            x = (x + convolve(hidden, f"{name}.conv2", f"{name}.bn2", channels, 3, 1)).clip(0)
    head = weight("fc.weight", random.standard_normal((1000, 512)) / 100)
    return head @ x.mean((0, 1)) + weight("fc.bias", random.standard_normal(1000))


def safetensors(arrays):
    index, end = {}, 0
    for name, array in arrays.items():
        start, end = end, end + array.nbytes
        index[name] = {"dtype": f"F{8 * array.itemsize}", "shape": array.shape, "data_offsets": [start, end]}
    text = json.dumps(index).encode()
    return struct.pack("<Q", len(text)) + text + b"".join(array.tobytes() for array in arrays.values())


def png(image):
    header = b"IHDR" + struct.pack(">IIBBBBB", image.shape[1], image.shape[0], 8, 2, 0, 0, 0)
    rows = b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in image))
    chunks = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in (header, rows, b"IEND"))
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def run(changes):
    """Returns the process, and the input and logits that it saved."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in (files | changes).items():
            if content is not None:
                Path(folder, name).write_bytes(content)
        saved = Path(folder, "saved")
        process = subprocess.run(
            [PROGRAM, "-o", saved, folder, Path(folder, "photo")], capture_output=True, text=True
        )
        return process, np.fromfile(saved, np.float32) if saved.exists() else None


def report(results):
    print(f"1..{len(results)}")
    for number, (name, passed, process) in enumerate(results, 1):
        print("ok" if passed else "not ok", number, "-", name)
        if not passed:
            print("#", process.returncode, repr(process.stdout + process.stderr))


# Ramps survive scaling, so the input can be foretold: red rises across and green down.
ramps = np.stack([*np.meshgrid(np.arange(256), np.arange(256)), np.full((256, 256), 99)], 2).astype(np.uint8)
across = 127.5 + (np.arange(224) - 111.5) * 0.95 * 256 / 224
scaled = np.stack([*np.meshgrid(across, across), np.full((224, 224), 99)], 2).round()
pixels = ((scaled / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).astype(np.float32)
network(pixels[:32, :32])
model = safetensors(tensors)
config = json.dumps({"id2label": {i: f"class {i}." for i in range(1000)}})
photo = png(ramps)
files = {"model.safetensors": model, "config.json": config.encode("utf-8-sig"), "photo": photo}

process, saved = run({})
ran = process.returncode == 0
logits = ran and network(saved[:-1000].reshape(pixels.shape))
results = [
    ("the photo is cropped and scaled", ran and np.abs(saved[:-1000] - pixels.ravel()).max() < 0.02, process),
    ("the logits are NumPy's", ran and np.abs(saved[-1000:] - logits).max() < 1e-3, process),
    (
        "the likeliest class is named",
        ran and f"class {logits.argmax()}." in process.stdout.splitlines()[1],
        process,
    ),
]
for name, content, cause in [
    ("model.safetensors", None, "No such file"),
    ("model.safetensors", model[:100], "its index alone"),
    ("model.safetensors", model[:-1], "fc.bias ends at"),
    ("model.safetensors", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ("model.safetensors", safetensors({"other": np.zeros(1)}), "has no conv1.weight"),
    ("model.safetensors", safetensors({"conv1.weight": np.zeros((64, 3, 7, 7))}), "type F64"),
    ("model.safetensors", safetensors({"conv1.weight": tensors["conv1.weight"][:32]}), "size 32, not 64"),
    ("config.json", config[:-9].encode(), "is not JSON"),
    ("config.json", b"{}", "no name for class 0"),
    ("photo", b"", "not a JPEG or PNG"),
    ("photo", photo[:-99], "truncated"),
]:
    process, saved = run({name: content})
    refused = process.returncode == 1 and saved is None and name in process.stderr and cause in process.stderr
    results.append((f"a bad {name}: {cause}", refused, process))
report(results)
