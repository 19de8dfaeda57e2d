"""Compares examples/llm with llama.cpp on files that llama.cpp has quantised, and prints CSV.

Run it in the build folder. It needs the gguf and llama-cpp-python packages, and fails if a limit is passed.
"""

import argparse
import ctypes
import sys
import tempfile
from pathlib import Path

import llama_cpp
import numpy as np
from language import LLM, ignore_log, output_of
from numpy.typing import NDArray
from shapes import SHAPES, write_model

MIXES = ("Q8_0", "Q4_0", "Q4_K_M", "Q5_K_M", "IQ4_XS", "Q2_K", "Q3_K_M", "Q4_1")
CONTEXT, THREADS = 512, 2
MOST_PERPLEXITY_GAP, MOST_EXACT_ERROR = 0.01, 1e-4
# SmolLM2's rows are mostly too short for blocks of 256, so this one stands in for larger models.
WIDE = SHAPES["1B"]._replace(layers=2, vocabulary=4096)


def llm(*arguments: object) -> str:
    return output_of([LLM, *map(str, arguments)], "cpu", THREADS)


def converted(source: Path, target: Path, file_type: str) -> Path:
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype, settings.allow_requantize = getattr(llama_cpp, f"LLAMA_FTYPE_{file_type}"), True
    if llama_cpp.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(settings)) != 0:
        raise RuntimeError(f"llama.cpp did not convert {source} to {file_type}")
    return target


def peer_logits(path: Path, pieces: list[list[int]], *, exact: bool = False) -> list[NDArray[np.float64]]:
    cache = llama_cpp.GGML_TYPE_F32 if exact else llama_cpp.GGML_TYPE_F16
    model = llama_cpp.Llama(
        str(path),
        n_ctx=CONTEXT,
        n_threads_batch=THREADS,
        logits_all=True,
        type_k=cache,
        type_v=cache,
        verbose=False,
    )
    logits = []
    for ids in pieces:
        model.reset()
        model.eval(ids)
        logits.append(model.scores[: len(ids)].astype(np.float64))
    return logits


def ids_of(path: Path, text: str) -> list[int]:
    return [int(word) for word in llm("--raw", "--ids", "-n", 0, path, "--", text).split()]


def perplexities(path: Path, text: Path) -> tuple[float, float]:
    """Of libops and of llama.cpp, on the same pieces."""
    ids = ids_of(path, text.read_text("utf-8"))
    pieces = [ids[start : start + CONTEXT] for start in range(0, len(ids), CONTEXT)]
    losses = [
        np.logaddexp.reduce(row) - row[wanted]
        for piece, logits in zip(pieces, peer_logits(path, pieces), strict=True)
        for row, wanted in zip(logits[:-1], piece[1:], strict=True)
    ]
    own = llm("--perplexity", text, "--context", CONTEXT, path).split()[1]
    return float(own), float(np.exp(np.mean(losses)))


def logit_errors(path: Path) -> list[float]:
    """Of libops with --exact, of libops and of llama.cpp: relative, from llama.cpp on the same weights in f32."""
    text, file = "aababbab" * 8, path.with_name("logits")
    ids = [ids_of(path, text)]
    wanted = peer_logits(converted(path, path.with_name("f32.gguf"), "ALL_F32"), ids, exact=True)[0]
    results = []
    for options in ["--exact"], []:
        llm(*options, "--raw", "-n", 0, "--logits", file, path, text)
        results.append(np.fromfile(file, np.float32).astype(np.float64).reshape(wanted.shape))
    return [
        float(np.linalg.norm(got - wanted) / np.linalg.norm(wanted)) for got in results + peer_logits(path, ids)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a trained model as GGUF in 16 bits")
    parser.add_argument("text", type=Path, help="of a few thousand tokens")
    args = parser.parse_args()
    llama_cpp.llama_log_set(ignore_log, None)
    failed = []
    print("mix,perplexity,peer's perplexity,exact error,error,peer's error")
    with tempfile.TemporaryDirectory() as folder:
        wide, quantised = Path(folder, "wide.gguf"), Path(folder, "quantised.gguf")
        write_model(wide, WIDE, "f16")
        for mix in MIXES:
            own, peer = perplexities(converted(args.model, quantised, f"MOSTLY_{mix}"), args.text)
            errors = logit_errors(converted(wide, quantised, f"MOSTLY_{mix}"))
            print(f"{mix},{own:.4f},{peer:.4f}", *(f"{error:.2g}" for error in errors), sep=",", flush=True)
            if not (abs(own / peer - 1) <= MOST_PERPLEXITY_GAP and errors[0] <= MOST_EXACT_ERROR):
                failed.append(mix)
    if failed:
        sys.exit(f"accuracy.py: outside the limits in {', '.join(failed)}")


if __name__ == "__main__":
    main()
