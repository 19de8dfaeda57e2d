"""The embed example beside ONNX Runtime. Prints TAP.

OPS_TEST_MODELS names a folder that holds all-MiniLM-L6-v2/, with the same model as model.onnx in it.
"""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
from support.programs import real_model, run
from support.tap import expect, report
from tokenizers import Tokenizer

folder = real_model("all-MiniLM-L6-v2")
if not folder:
    print("1..0 # SKIP OPS_TEST_MODELS is not set")
    sys.exit()
tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
tokenizer.no_padding()
tokenizer.enable_truncation(256)
peer = onnxruntime.InferenceSession(folder / "model.onnx")


def vector(line):
    ids = np.array([tokenizer.encode(line).ids])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    mean = peer.run(None, inputs)[0][0].mean(0)
    return mean / np.linalg.norm(mean)


lines = (Path(__file__).parent.parent / "README.md").read_text().splitlines()
lines += ["Ünïcödé naïve 中文 😀", "", " ".join(lines)]
process = run(folder, input="".join(f"{line}\n" for line in lines).encode())
error = np.abs(np.loadtxt(process.stdout.splitlines()) - [vector(line) for line in lines]).max()
print(f"# {len(lines)} lines, within {error:.1e}")
expect("all-MiniLM-L6-v2 is within 1e-4 of ONNX Runtime", error < 1e-4, error, process.stderr)
report()
