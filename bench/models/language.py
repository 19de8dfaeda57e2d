"""Times examples/llm beside llama.cpp, and prints CSV in ms. Run it in the build folder.

It needs the gguf and llama-cpp-python packages; pip compiles the second for this machine. llama.cpp runs with its
fused attention and without, and each figure is the better one. Its token is its logits on the host, unsampled.

A shared processor's memory changes speed within seconds. So on the CPU the contenders take turns of one prompt or
a few tokens, and libops's tokens are timed as they stream from a process that is stopped between its turns.
"""

import argparse
import ctypes
import os
import re
import signal
import subprocess
import tempfile
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

import llama_cpp
from shapes import SHAPES, TYPES, write_model

LLM = "examples/llm/llm"
PROMPT, SHORT_TEXT, LONG_TEXT = 512, 128, 2048
WORK = ("prompt", "early token", "late token")
PROMPT_TURNS, TOKEN_TURNS = 3, 12
TURN_TOKENS, UNTIMED_TOKENS = 6, 2  # the first of a turn wake the threads, or may have begun before it


class Times(NamedTuple):
    libops: list[float]
    fused: list[float]
    unfused: list[float]


def settings_for(device: str, threads: int) -> dict[str, str]:
    return os.environ | {"OPS_DEVICE": device, "OPS_THREADS": str(threads)}


def output_of(command: list[str], device: str, threads: int) -> str:
    return subprocess.run(
        command, env=settings_for(device, threads), check=True, capture_output=True, text=True
    ).stdout


def time_libops(path: Path, device: str, threads: int) -> list[float]:
    line = output_of([LLM, "--bench", str(path)], device, threads)
    return [float(number) for number in re.findall(r"([\d.]+) ms", line)]


def read_bandwidth(device: str, threads: int) -> float:
    """In bytes a millisecond."""
    table = output_of(
        ["tools/opstool", "bench", "--cold", "1x4096x4096"],
        device,
        threads,
    )
    return 1e6 * float(next(line for line in table.splitlines() if line.startswith("memory floor")).split()[3])


class Libops:
    """A process of llm that continues each text by so many tokens."""

    def __init__(self, path: Path, threads: int, tokens: int) -> None:
        command = [LLM, "--raw", "--ids", "--temperature", "0", "-n", str(tokens), str(path)]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, 0, env=settings_for("cpu", threads), stdin=pipe, stdout=pipe, stderr=pipe
        )
        assert self.process.stdin and self.process.stdout and self.process.stderr
        self.texts, self.ids, self.reports = self.process.stdin, self.process.stdout, self.process.stderr
        self.reports.readline()  # names the device, once the model is loaded

    def send(self, count: int) -> None:
        self.texts.write(b"a" * count + b"\n")
        if len(self.ids.readline().split()) != count:
            raise RuntimeError(f"llm did not take {count} tokens")

    def time_prompt(self) -> float:
        self.send(PROMPT)
        self.ids.readline()
        return float(re.findall(rb"([\d.]+) ms", self.reports.readline())[0])

    def await_token(self) -> float:
        if not self.ids.read(4096):
            raise RuntimeError(self.reports.read().decode())
        return 1e3 * time.perf_counter()

    def begin_text(self, count: int) -> None:
        self.send(count)
        self.await_token()
        self.process.send_signal(signal.SIGSTOP)

    def time_tokens(self) -> list[float]:
        self.process.send_signal(signal.SIGCONT)
        ends = [self.await_token() for _ in range(TURN_TOKENS)]
        self.process.send_signal(signal.SIGSTOP)
        return [end - start for start, end in pairwise(ends[UNTIMED_TOKENS - 1 :])]

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


class Peer:
    def __init__(self, path: Path, device: str, threads: int, fuses_attention: bool) -> None:
        self.threads = threads
        placing, settings = llama_cpp.llama_model_default_params(), llama_cpp.llama_context_default_params()
        placing.n_gpu_layers = 999 if device == "cuda" else 0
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

    def time_prompt(self) -> float:
        return self.feed(PROMPT, afresh=True)

    def begin_text(self, count: int) -> None:
        """With every processor, as this is not timed; nor may a prompt be from now on."""
        llama_cpp.llama_set_n_threads(self.context, self.threads, len(os.sched_getaffinity(0)))
        for start in range(0, count, PROMPT):
            self.feed(min(count, PROMPT), afresh=start == 0)

    def time_tokens(self) -> list[float]:
        return [self.feed(1) for _ in range(TURN_TOKENS)][UNTIMED_TOKENS:]

    def close(self) -> None:
        llama_cpp.llama_free(self.context)
        llama_cpp.llama_model_free(self.model)


def round_on_cpu(path: Path, threads: int, times: list[Times], bandwidths: list[float]) -> None:
    peers = [Peer(path, "cpu", threads, fuses_attention) for fuses_attention in (True, False)]
    with closing(Libops(path, threads, 1)) as own:
        contenders: list[Libops | Peer] = [own, *peers]
        for _ in range(PROMPT_TURNS):
            for contender, kept in zip(contenders, times[0], strict=True):
                kept.append(contender.time_prompt())
    for text, of_text in zip((SHORT_TEXT, LONG_TEXT), times[1:], strict=True):
        with closing(Libops(path, threads, 2 * TOKEN_TURNS * TURN_TOKENS)) as own:
            contenders = [own, *peers]
            for contender in contenders:
                contender.begin_text(text)
            if text == SHORT_TEXT:
                bandwidths.append(read_bandwidth("cpu", threads))
            for _ in range(TOKEN_TURNS):
                for contender, kept in zip(contenders, of_text, strict=True):
                    kept += contender.time_tokens()
    for peer in peers:
        peer.close()


def time_peer_on_gpu(path: Path, threads: int, fuses_attention: bool) -> list[float]:
    """Takes the same turns as llm --bench."""
    with closing(Peer(path, "cuda", threads, fuses_attention)) as peer:
        prompt = median(peer.time_prompt() for _ in range(7))
        for _ in range(PROMPT, 4096, PROMPT):
            peer.feed(PROMPT)
        late = median(peer.feed(1) for _ in range(128))
        peer.feed(SHORT_TEXT, afresh=True)
        return [prompt, median(peer.feed(1) for _ in range(128)), late]


def round_on_gpu(path: Path, threads: int, times: list[Times], bandwidths: list[float]) -> None:
    fused = time_peer_on_gpu(path, threads, True)
    own = time_libops(path, "cuda", threads)
    bandwidths.append(read_bandwidth("cuda", threads))
    unfused = time_peer_on_gpu(path, threads, False)
    for i, of_work in enumerate(times):
        for kept, figures in zip(of_work, (own, fused, unfused), strict=True):
            kept.append(figures[i])


def race(path: Path, weight_bytes: int, args: argparse.Namespace, threads: int) -> list[str]:
    times = [Times([], [], []) for _ in WORK]
    bandwidths: list[float] = []
    for _ in range(args.rounds):
        (round_on_gpu if args.device == "cuda" else round_on_cpu)(path, threads, times, bandwidths)
    rows = []
    for work, of_work in zip(WORK, times, strict=True):
        libops, *peers = map(median, of_work)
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
    parser.add_argument("--types", choices=TYPES, nargs="+", default=["bf16", "q8_0", "q4_0", "q4_k_m"])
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
