"""The ResNet example beside the same network in NumPy, on random weights, and on bad files. Prints TAP."""

import json
import resource
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from support.model_files import safetensors
from support.tap import expect, report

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


def residual_block(x, name, width, stride, bottleneck):
    layers = (
        [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
        if bottleneck
        else [(width, 3, stride), (width, 3, 1)]
    )
    hidden = x
    for number, layer in enumerate(layers, 1):
        hidden = convolve(hidden.clip(0), f"{name}.conv{number}", f"{name}.bn{number}", *layer)
    if hidden.shape != x.shape:
        x = convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", hidden.shape[2], 1, stride)
    return (x + hidden).clip(0)


def network(x, bottleneck=False):
    """The first call makes the weights up as it goes."""
    x = windows(convolve(x, "conv1", "bn1", 64, 7, 2).clip(0), 3, 2).max((3, 4))
    for stage, blocks in enumerate([3, 4, 6, 3] if bottleneck else [2, 2, 2, 2]):
        for block in range(blocks):
            x = residual_block(
                x, f"layer{stage + 1}.{block}", 64 << stage, 2 if stage > 0 == block else 1, bottleneck
            )
    head = weight("fc.weight", random.standard_normal((1000, x.shape[2])) / 100)
    return head @ x.mean((0, 1)) + weight("fc.bias", random.standard_normal(1000))


def png(image, before=(), after=(), size=None):
    """`before` and `after` are further chunks, around the pixels."""
    header = b"IHDR" + struct.pack(">IIBBBBB", *(size or image.shape[1::-1]), 8, 2, 0, 0, 0)
    rows = b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in image))
    chunks = (header, *before, rows, *after, b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks
    )


def segment(marker, contents):
    return struct.pack(">BBH", 0xFF, marker, len(contents) + 2) + contents


def jpeg(side, before=b""):
    """Grey squares. The tables make each block one byte: a step up in brightness, or the same step down."""
    steps = np.random.default_rng(1).integers(32, 64, side * side // 128, np.uint8)
    one_code = b"\1" + bytes(15)
    return b"".join(
        [
            b"\xff\xd8" + before,
            segment(0xDB, b"\0" + b"\x0c" * 64),
            segment(0xC0, struct.pack(">BHH", 8, side, side) + b"\1\1\x11\0"),
            segment(0xC4, b"\0" + one_code + b"\6" + b"\x10" + one_code + b"\0"),
            segment(0xDA, b"\1\1\0\0\x3f\0"),
            (np.stack([steps, 63 - steps], 1) << 1).tobytes() + b"\xff\xd9",
        ]
    )


def exif(orientation, order=">"):
    directory = struct.pack(f"{order}HIHHHIH2xI", 42, 8, 1, 0x112, 3, 1, orientation, 0)
    return (b"MM" if order == ">" else b"II") + directory


def run(changes, *flags, **options):
    """Returns the process, and the input and logits that it saved."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in (files | changes).items():
            if content is not None:
                Path(folder, name).write_bytes(content)
        saved = Path(folder, "saved")
        command = [PROGRAM, *flags, "-o", saved, folder, Path(folder, "photo")]
        process = subprocess.run(
            command, **{"stdout": subprocess.PIPE} | options, stderr=subprocess.PIPE, text=True
        )
        return process, np.fromfile(saved, np.float32) if saved.exists() else None


def input_of(photo):
    process, saved = run({"photo": photo})
    return process, np.nan if saved is None else saved[:-1000].reshape(224, 224, 3)


def limit_memory():
    resource.setrlimit(resource.RLIMIT_AS, (200 << 20, 200 << 20))


# Ramps survive scaling, so the input can be foretold: red rises across and green down.
ramps = np.stack([*np.meshgrid(np.arange(256), np.arange(256)), np.full((256, 256), 99)], 2).astype(np.uint8)
across = 127.5 + (np.arange(224) - 111.5) * 0.95 * 256 / 224
scaled = np.stack([*np.meshgrid(across, across), np.full((224, 224), 99)], 2).round()
pixels = ((scaled / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).astype(np.float32)
network(pixels[:32, :32])
model = safetensors({"bn1.num_batches_tracked": np.zeros(())} | tensors)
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

for flag in ("-f", "-H"):
    process, saved = run({}, flag)
    near = process.returncode == 0 and np.abs(saved[-1000:] - logits).max() < 0.01 * np.abs(logits).max()
    results.append((f"with {flag} the logits are near", near, process))

stored = {"PNG": input_of(photo)[1], "JPEG": input_of(jpeg(64))[1]}
upright = {
    1: lambda x: x,
    2: np.fliplr,
    3: lambda x: np.rot90(x, 2),
    4: np.flipud,
    5: lambda x: x.swapaxes(0, 1),
    6: lambda x: np.rot90(x, -1),
    7: lambda x: np.rot90(x, 2).swapaxes(0, 1),
    8: np.rot90,
}
app1 = segment(0xE1, b"Exif\0\0" + exif(6))
for kind, where, orientation, content in [
    *(("PNG", "before the pixels", i, png(ramps, before=[b"eXIf" + exif(i)])) for i in upright),
    ("PNG", "after the pixels, little-endian", 6, png(ramps, after=[b"eXIf" + exif(6, "<")])),
    ("PNG", "with a JPEG's header", 6, png(ramps, before=[b"eXIfExif\0\0" + exif(6)])),
    ("JPEG", "first", 6, jpeg(64, app1)),
    ("JPEG", "after a comment", 6, jpeg(64, segment(0xFE, b"a comment") + app1)),
    (
        "JPEG",
        "after XMP and padding",
        6,
        jpeg(64, segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0") + b"\xff" + app1),
    ),
    ("JPEG", "only in a thumbnail", 1, jpeg(64, segment(0xED, jpeg(16, app1)))),
]:
    process, got = input_of(content)
    turned = np.array_equal(got, upright[orientation](stored[kind]))
    results.append((f"a {kind} is upright with Exif {where}, orientation {orientation}", turned, process))

with open("/dev/full", "w") as full:
    process, _ = run({}, stdout=full)
results.append(("lost output is a failure", process.returncode == 1 and "cannot write" in process.stderr, process))

for kind, content in [("JPEG", jpeg(16000)), ("PNG", png(ramps, size=(16000, 16000)))]:
    process, _ = run({"photo": content}, preexec_fn=limit_memory)
    results.append(
        (f"a {kind} too large for memory", process.returncode == 1 and "memory" in process.stderr, process)
    )

for name, content, cause in [
    ("model.safetensors", None, "No such file"),
    ("model.safetensors", model[:100], "its header alone"),
    ("model.safetensors", model[:-1], "'fc.bias': it ends at"),
    ("model.safetensors", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ("model.safetensors", safetensors({"other": np.zeros(1)}), "has no conv1.weight"),
    ("model.safetensors", safetensors({"conv1.weight": np.zeros((64, 3, 7, 7))}), "type F64"),
    ("model.safetensors", safetensors({"conv1.weight": tensors["conv1.weight"][:32]}), "size 32, not 64"),
    *(
        ("model.safetensors", safetensors(tensors | {further: np.zeros(64, np.float32)}), further)
        for further in ("conv1.bias", "layer1.0.se.fc1.weight", "layer1.2.conv1.weight")
    ),
    ("config.json", config[:-9].encode(), "is not JSON"),
    ("config.json", b"{}", "no name for class 0"),
    ("photo", b"", "not a JPEG or PNG"),
    ("photo", photo[:-99], "truncated"),
    ("photo", png(ramps, size=(60000, 60000)), "too many pixels"),
]:
    process, saved = run({name: content})
    refused = process.returncode == 1 and saved is None and name in process.stderr and cause in process.stderr
    results.append((f"a bad {name}: {cause}", refused, process))

tensors.clear()
network(pixels[:32, :32], bottleneck=True)
process, saved = run({"model.safetensors": safetensors(tensors)})
same = (
    process.returncode == 0
    and np.abs(saved[-1000:] - network(saved[:-1000].reshape(pixels.shape), True)).max() < 1e-3
)
results.append(("ResNet-50's logits are NumPy's", same, process))
for name, passed, process in results:
    expect(name, passed, process)
report()
