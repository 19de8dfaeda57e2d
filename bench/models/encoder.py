"""Times examples/embed beside ONNX Runtime on the CPU, and prints CSV in ms. Run it in the build folder.

ONNX Runtime's time leaves out the pooling, which its model does not hold.
"""

import argparse
import os
import re
import subprocess
import timeit
from functools import partial
from statistics import median

import numpy as np
import onnxruntime

TURNS = 41


def time_libops(folder: str, threads: int) -> dict[tuple[int, int], float]:
    settings = os.environ | {"OPS_DEVICE": "cpu", "OPS_THREADS": str(threads)}
    lines = subprocess.check_output(["examples/embed/embed", "--bench", folder], env=settings, text=True)
    return {
        (int(texts), int(tokens)): float(ms)
        for texts, tokens, ms in re.findall(r"(\d+) times (\d+) tokens (\S+)", lines)
    }


def time_peer(model: str, threads: int, shape: tuple[int, int]) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    ids = 2000 + np.arange(np.prod(shape)).reshape(shape)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    run = partial(onnxruntime.InferenceSession(model, options).run, None, inputs)
    return 1e3 * median(timeit.repeat(run, number=1, repeat=TURNS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="all-MiniLM-L6-v2")
    parser.add_argument("onnx", help="the same model, for ONNX Runtime")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print("model,threads,work,libops,peer,floor")
    for threads in args.threads:
        own, peer = [], []
        for _ in range(args.rounds):
            own.append(time_libops(args.folder, threads))
            # Backwards, so that each short batch is timed beside libops's next.
            peer.append({shape: time_peer(args.onnx, threads, shape) for shape in reversed(own[0])})
        for shape in own[0]:
            times = ",".join(f"{median(turn[shape] for turn in turns):.5g}" for turns in (own, peer))
            print(f"MiniLM f32,{threads},{shape[0]} x {shape[1]} tokens,{times},", flush=True)


if __name__ == "__main__":
    main()
