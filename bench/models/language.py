"""Times examples/llm beside llama.cpp, and prints CSV in ms. Run it in the build folder.

It needs the gguf and llama-cpp-python packages; pip compiles the second for this machine. llama.cpp runs with its
fused attention and without, and each figure is the better one. Its token is its logits on the host, unsampled.
"""

import argparse
import ctypes
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import llama_cpp
from shapes import SHAPES, write_model

PROMPT, SHORT_TEXT = 512, 128
WORK = ("prompt", "early token", "late token")


def output_of(command: list[str], device: str, threads: int) -> str:
    settings = os.environ | {"OPS_DEVICE": device, "OPS_THREADS": str(threads)}
    return subprocess.run(command, env=settings, check=True, capture_output=True, text=True).stdout


def time_libops(path: Path, device: str, threads: int) -> list[float]:
    line = output_of(["examples/llm/llm", "--bench", str(path)], device, threads)
    return [float(number) for number in re.findall(r"([\d.]+) ms", line)]


def read_bandwidth(device: str, threads: int) -> float:
    """In bytes a millisecond."""
    table = output_of(
        ["tools/opstool", "bench", "--cold", "1x4096x4096"],
        device,
        threads,
    )
    return 1e6 * float(next(line for line in table.splitlines() if line.startswith("memory floor")).split()[3])


class Peer:
    """Takes the same turns as llm --bench."""

    def __init__(self, path: Path, device: str, threads: int, fuses_attention: bool) -> None:
        self.on_gpu = device == "cuda"
        placing, settings = llama_cpp.llama_model_default_params(), llama_cpp.llama_context_default_params()
        placing.n_gpu_layers = 999 if self.on_gpu else 0
        settings.n_threads = settings.n_threads_batch = threads
        settings.n_ctx, settings.n_batch, settings.flash_attn_type = 4608, PROMPT, int(fuses_attention)
        self.model = llama_cpp.llama_model_load_from_file(bytes(path), placing)
        self.context = llama_cpp.llama_init_from_model(self.model, settings)

    def feed(self, count: int, afresh: bool = False) -> float:
        if afresh:
            llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self.context), False)
        ids = (ctypes.c_int32 * count)(*range(100, 100 + count))
        start = time.perf_counter()
        if llama_cpp.llama_decode(self.context, llama_cpp.llama_batch_get_one(ids, count)) != 0:
            raise RuntimeError("llama_decode failed")
        llama_cpp.llama_get_logits_ith(self.context, -1)
        return 1e3 * (time.perf_counter() - start)

    def time_and_close(self) -> list[float]:
        prompts, early_turns, late_turns, long_text = (7, 128, 128, 4096) if self.on_gpu else (3, 32, 16, 2048)
        prompt = median(self.feed(PROMPT, afresh=True) for _ in range(prompts))
        for _ in range(PROMPT, long_text, PROMPT):
            self.feed(PROMPT)
        late = median(self.feed(1) for _ in range(late_turns))
        self.feed(SHORT_TEXT, afresh=True)
        early = median(self.feed(1) for _ in range(early_turns))
        llama_cpp.llama_free(self.context)
        llama_cpp.llama_model_free(self.model)
        return [prompt, early, late]


def race(path: Path, weight_bytes: int, args: argparse.Namespace, threads: int) -> list[str]:
    own, fused, unfused, bandwidths = [], [], [], []
    for _ in range(args.rounds):
        fused.append(Peer(path, args.device, threads, True).time_and_close())
        own.append(time_libops(path, args.device, threads))
        bandwidths.append(read_bandwidth(args.device, threads))
        unfused.append(Peer(path, args.device, threads, False).time_and_close())
    rows = []
    for i, work in enumerate(WORK):
        libops, *peers = (median(turn[i] for turn in turns) for turns in (own, fused, unfused))
        floor = f"{weight_bytes / median(bandwidths):.4g}" if work == "early token" else ""
        rows.append(f"{work},{libops:.5g},{min(peers):.5g},{floor}")
    return rows


@llama_cpp.llama_log_callback  # type: ignore[untyped-decorator]
def ignore_log(level: int, text: bytes, user: object) -> None:
    pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--shapes", choices=SHAPES, nargs="+", default=["135M", "1B"])
    parser.add_argument(
        "--types", choices=("f16", "bf16", "q8_0", "q5_0", "q4_0"), nargs="+", default=["bf16", "q8_0"]
    )
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    llama_cpp.llama_log_set(ignore_log, None)
    llama_cpp.llama_backend_init()
    print("model,threads,work,libops,peer,floor")
    for shape in args.shapes:
        for type_name in args.types:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "model.gguf")
                weight_bytes = write_model(path, SHAPES[shape], type_name)
                for threads in args.threads:
                    for row in race(path, weight_bytes, args, threads):
                        print(f"{shape} {type_name},{threads},{row}", flush=True)


if __name__ == "__main__":
    main()
