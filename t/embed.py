"""The embed example beside the same network in NumPy, on a tiny random model, and on bad input. Prints TAP."""

import math
from pathlib import Path

import numpy as np
from support import model_files
from support import tiny_tokenizers as tiny
from support.programs import expect_refusal, run, saved
from support.tap import expect, report

WIDTH, HIDDEN, HEADS, LAYERS, PLACES = 48, 80, 3, 2, 40
CONFIG = {"model_type": "bert", "hidden_size": WIDTH, "intermediate_size": HIDDEN, "num_attention_heads": HEADS}
CONFIG |= {"num_hidden_layers": LAYERS, "max_position_embeddings": PLACES, "layer_norm_eps": 1e-12}
random = np.random.default_rng(0)
tensors = {}


def weight(name, *shape, mean=0):
    if name not in tensors:
        tensors[name] = (mean + random.standard_normal(shape) / np.sqrt(shape[-1])).astype(np.float32)
    return tensors[name].astype(np.float64)


def linear(x, name, outputs):
    return x @ weight(f"{name}.weight", outputs, x.shape[-1]).T + weight(f"{name}.bias", outputs)


def norm(x, name):
    normed = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
    return normed * weight(f"{name}.LayerNorm.weight", WIDTH, mean=1) + weight(f"{name}.LayerNorm.bias", WIDTH)


def states(words):
    """The first call makes the weights up as it goes."""
    ids = [tiny.PIECES.index(word) for word in ("[CLS]", *words, "[SEP]")]
    x = weight("embeddings.word_embeddings.weight", len(tiny.PIECES), WIDTH)[ids]
    x += weight("embeddings.position_embeddings.weight", PLACES, WIDTH)[: len(ids)]
    x = norm(x + weight("embeddings.token_type_embeddings.weight", 2, WIDTH)[0], "embeddings")
    for layer in (f"encoder.layer.{i}" for i in range(LAYERS)):
        q, k, v = (
            linear(x, f"{layer}.attention.self.{name}", WIDTH).reshape(len(x), HEADS, -1).swapaxes(0, 1)
            for name in ("query", "key", "value")
        )
        weights = np.exp(q @ k.swapaxes(1, 2) / np.sqrt(WIDTH // HEADS))
        mixed = (weights / weights.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(x.shape)
        x = norm(x + linear(mixed, f"{layer}.attention.output.dense", WIDTH), f"{layer}.attention.output")
        wide = linear(x, f"{layer}.intermediate.dense", HIDDEN)
        wide *= (1 + np.vectorize(math.erf)(wide / np.sqrt(2))) / 2
        x = norm(x + linear(wide, f"{layer}.output.dense", WIDTH), f"{layer}.output")
    return x


def folder(files=None, more_tensors=None):
    own = {"config.json": CONFIG, "model.safetensors": model_files.safetensors(tensors | (more_tensors or {}))}
    return saved(tiny.wordpiece_files() | own | (files or {}))


def check(name, process, vectors, limit=1e-5):
    got = np.array([line.split(b" ") for line in process.stdout.splitlines()], float)
    wanted = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    expect(name, got.shape == wanted.shape and np.abs(got - wanted).max() < limit, process.stderr, got)


# More lines than are read at a time, of every length, the empty one too.
texts = [random.choice([*tiny.CHARACTERS, "the", "cat"], random.integers(PLACES - 1)) for _ in range(300)]
means = np.array([states(words).mean(0) for words in texts])
lines = [" ".join(words).encode() for words in texts]
model = folder(more_tensors={"embeddings.position_ids": np.arange(PLACES), "pooler.dense.bias": np.zeros(1)})
check("padded batches give each line its own vector", run(model, input=b"\n".join(lines) + b"\n"), means)
check("--f16 is within a few of its roundings", run(model, "--f16", input=b"\n".join([*lines, b""])), means, 2e-3)
check("lines saved on Windows", run(model, input=b"\xef\xbb\xbf" + b"\r\n".join([*lines[:3], b""])), means[:3])
check("a last line with no ending", run(model, input=b"the"), np.array([states(["the"]).mean(0)]))
process = run(model)
expect("no lines give no vectors", process.returncode == 0 and not process.stdout, process)

process = run(folder({"sentence_bert_config.json": {"max_seq_length": 5}}), input=b"a\na b c d e f\n")
check("a long line is cut short", process, np.array([states(words).mean(0) for words in ("a", "abc")]))
expect("with a warning", b"line 2 has 8 tokens; the model reads 5" in process.stderr, process)
for limit, read in (5, "abc"), (1e30, "abcdef"):
    process = run(folder({"tokenizer_config.json": {"model_max_length": limit}}), input=b"a b c d e f\n")
    check(f"the tokenizer's limit of {limit}", process, states(read).mean(0, keepdims=True))
first_token = {"1_Pooling/config.json": {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}}
check("pooling by the first token", run(folder(first_token), input=b"a b\n"), states("ab")[:1])
process = run("--bench", model)
expect("--bench times what fits", process.stdout.startswith(b"1 times 16 tokens"), process)

expect_refusal("usage: embed", status=2)
expect_refusal("line 2", model, input=b"a\n\xff\n")
expect_refusal("config.json: No such file", model / "absent")
with Path("/dev/full").open("w") as full:
    expect_refusal("cannot write", model, input=b"a\n", stdout=full)
for cause, files in {
    "'mpnet'": {"config.json": CONFIG | {"model_type": "mpnet"}},
    "'relative_key'": {"config.json": CONFIG | {"position_embedding_type": "relative_key"}},
    "its heads cannot share": {"config.json": CONFIG | {"num_attention_heads": 5}},
    "a further tensor": {"config.json": CONFIG | {"num_hidden_layers": 1}},
    "pools by max_tokens": {"1_Pooling/config.json": {"pooling_mode_max_tokens": True}},
    "'Dense'": {"modules.json": [{"type": "sentence_transformers.models.Dense"}]},
    "1_Pooling/config.json is missing": {"modules.json": [{"type": "sentence_transformers.models.Pooling"}]},
    "do_lower_case": {"sentence_bert_config.json": {"do_lower_case": True}},
    "default_prompt_name": {"config_sentence_transformers.json": {"default_prompt_name": "query"}},
    "Git LFS": {"model.safetensors": b"version https://git-lfs.github.com/spec/v1\n"},
}.items():
    expect_refusal(cause, folder(files), input=b"a\n")
damaged = {"embeddings.LayerNorm.bias": np.full(WIDTH, np.nan, np.float32)}
expect_refusal("the weights are damaged", folder(more_tensors=damaged), input=b"a\n")
report()
