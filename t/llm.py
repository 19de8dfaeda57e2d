"""The llm example beside the same networks in NumPy, on tiny random models, and on bad input. Prints TAP."""

import re
from pathlib import Path

import numpy as np
from support import model_files
from support import tiny_tokenizers as tiny
from support.programs import expect_refusal, run, saved
from support.tap import expect, report

WIDTH, HIDDEN, HEADS, KV_HEADS, LAYERS, CONTEXT, VOCABULARY = 64, 96, 4, 2, 2, 300, len(tiny.TOKENS) + 7
LLAMA3 = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
LLAMA3 |= {"original_max_position_embeddings": 64}
GGUF_NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "lm_head": "output",
    "model.layers": "blk",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.o_proj": "attn_output",
    r"self_attn.(\w)_proj": r"attn_\1",
    "self_attn.": "attn_",
    r"mlp.(\w+)_proj": r"ffn_\1",
}
TEXT = "the quick brown fox, 12 times; héllo aaaa"
random = np.random.default_rng(0)


class Model:
    """Its first forward pass makes the weights up, in values that bf16 holds."""

    def __init__(self, architecture, tied=True, head_size=WIDTH // HEADS, scaling=None):
        self.architecture, self.tied, self.size, self.scaling = architecture, tied, head_size, scaling
        self.tensors = {}
        self.logits([0])

    def weight(self, name, *shape, mean=0):
        if name not in self.tensors:
            values = mean + random.standard_normal(shape) / np.sqrt(shape[-1])
            self.tensors[name] = model_files.bf16(values).values
        return self.tensors[name].astype(np.float64)

    def linear(self, x, name, outputs, has_bias=False):
        bias = self.weight(f"{name}.bias", outputs) if has_bias else 0
        return x @ self.weight(f"{name}.weight", outputs, x.shape[-1]).T + bias

    def norm(self, x, name):
        gamma = self.weight(f"{name}.weight", x.shape[-1], mean=1)
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * gamma

    def divisors(self):
        if not self.scaling:
            return np.ones(self.size // 2)
        wavelengths = 2 * np.pi * 500.0 ** np.arange(0, 1, 2 / self.size)
        blend = (64 / wavelengths - 1) / 3
        return np.select([wavelengths < 16, wavelengths > 64], [1, 8], 1 / (blend + (1 - blend) / 8))

    def heads(self, x, name, count):
        rows = self.linear(x, f"{name}_proj", count * self.size, self.architecture == "qwen2")
        rows = rows.reshape(len(x), count, self.size).swapaxes(0, 1)
        if not name.endswith("v"):
            a, b = np.split(self.norm(rows, f"{name}_norm") if self.architecture == "qwen3" else rows, 2, -1)
            angles = np.arange(len(x))[:, None] / 500.0 ** np.arange(0, 1, 2 / self.size) / self.divisors()
            turned = (a + 1j * b) * np.exp(1j * angles)
            rows = np.concatenate([turned.real, turned.imag], -1)
        return rows.repeat(HEADS // count, 0)

    def logits(self, ids):
        embedding = self.weight("model.embed_tokens.weight", VOCABULARY, WIDTH)
        x = embedding[ids]
        for layer in (f"model.layers.{i}" for i in range(LAYERS)):
            normed = self.norm(x, f"{layer}.input_layernorm")
            q, k, v = (
                self.heads(normed, f"{layer}.self_attn.{n}", HEADS if n == "q" else KV_HEADS) for n in "qkv"
            )
            weights = np.tril(np.exp(q @ k.swapaxes(1, 2) / np.sqrt(self.size)))
            mixed = (weights / weights.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(len(x), -1)
            x = x + self.linear(mixed, f"{layer}.self_attn.o_proj", WIDTH)
            normed = self.norm(x, f"{layer}.post_attention_layernorm")
            gate, up = (self.linear(normed, f"{layer}.mlp.{name}_proj", HIDDEN) for name in ("gate", "up"))
            x = x + self.linear(gate / (1 + np.exp(-gate)) * up, f"{layer}.mlp.down_proj", WIDTH)
        x = self.norm(x, "model.norm")
        return x @ embedding.T if self.tied else self.linear(x, "lm_head", VOCABULARY)

    def folder(self, config=None, tensors=None, files=None):
        settings = {
            "model_type": self.architecture,
            "hidden_size": WIDTH,
            "intermediate_size": HIDDEN,
            "num_attention_heads": HEADS,
            "num_key_value_heads": KV_HEADS,
            "head_dim": self.size,
            "num_hidden_layers": LAYERS,
            "max_position_embeddings": CONTEXT,
            "rms_norm_eps": 1e-5,
            "rope_theta": 500,
            "rope_scaling": self.scaling,
            "tie_word_embeddings": self.tied,
        }
        stored = {name: model_files.bf16(values) for name, values in (self.tensors | (tensors or {})).items()}
        own = {"config.json": settings | (config or {}), "model.safetensors": model_files.safetensors(stored)}
        return saved(tiny.bpe_files() | own | (files or {}))

    def gguf(self, store=np.asarray, keys=None, metadata=None):
        tensors = {"rope_freqs.weight": self.divisors().astype(np.float32)} if self.scaling else {}
        for name, values in self.tensors.items():
            if self.architecture == "llama" and re.search("[qk]_proj", name):
                values = values.reshape(-1, 2, self.size // 2, WIDTH).swapaxes(1, 2).reshape(values.shape)
            for pattern, replacement in GGUF_NAMES.items():
                name = re.sub(pattern, replacement, name)
            tensors[name] = store(values) if values.ndim == 2 else values
        own = {
            "block_count": LAYERS,
            "context_length": CONTEXT,
            "embedding_length": WIDTH,
            "feed_forward_length": HIDDEN,
            "attention.head_count": HEADS,
            "attention.head_count_kv": KV_HEADS,
            "attention.key_length": self.size,
            "attention.layer_norm_rms_epsilon": 1e-5,
            "rope.freq_base": 500.0,
        } | (keys or {})
        values = {f"{self.architecture}.{key}": value for key, value in own.items()} | tiny.bpe_metadata()
        values |= {"general.architecture": self.architecture} | (metadata or {})
        return saved({"model": model_files.gguf(values, tensors)}) / "model"


def ids_of(process):
    return [list(map(int, line.split())) for line in process.stdout.splitlines() if b"digest" not in line]


def check_logits(name, model, path, tolerance, *options):
    """Of the prompt, and of the tokens that follow it one by one."""
    file = saved({}) / "logits"
    process = run(path, "--raw", "--ids", "-n", 9, "--temperature", 0, "--logits", file, *options, TEXT)
    if process.returncode != 0:
        return expect(name, False, process)
    prompt, new = ids_of(process)
    got = np.fromfile(file, np.float32).reshape(-1, VOCABULARY)
    error = np.abs(got - model.logits(prompt + new)[: len(got)]).max()
    is_greedy = new == got[len(prompt) - 1 :].argmax(1)[: len(new)].tolist()
    return expect(name, error < tolerance and is_greedy and len(got) > len(prompt), error, process)


llama = Model("llama")
folder = llama.folder()
models = {
    "Llama": llama,
    "Llama 3": Model("llama", tied=False, scaling=LLAMA3),
    "Qwen2": Model("qwen2"),
    "Qwen3": Model("qwen3", tied=False, head_size=32),
}
for name, model in models.items():
    for source, path in ("a folder", model.folder()), ("GGUF", model.gguf()):
        check_logits(f"{name} from {source}, with --exact", model, path, 1e-4, "--exact")
    check_logits(f"{name} by default", model, model.folder(), 0.1)
check_logits("in batches of 5", llama, folder, 1e-4, "--exact", "--batch", 5)
check_logits("with --reproducible", llama, folder, 1e-4, "--reproducible")
check_logits("in Q8_0", llama, llama.gguf(model_files.q8_0), 0.25)
idle = {"rope.scaling.factor": 0.0, "attention.sliding_window": CONTEXT, "attention.causal": True}
check_logits("with keys that change nothing", llama, llama.gguf(keys=idle), 1e-4, "--exact")
newer = {"rope_theta": None, "rope_scaling": None, "rope_parameters": LLAMA3 | {"rope_theta": 500}}
check_logits("with rope_parameters", models["Llama 3"], models["Llama 3"].folder(newer), 1e-4, "--exact")

# Only the last token of a prompt goes through the end of the model, unless all logits are wanted.
greedy = ["--raw", "--ids", "--exact", "--temperature", 0, "-n", 20]
replies = [run(folder, *greedy, *more, TEXT) for more in ([], ["--batch", 7], ["--logits", "/dev/null"])]
expect("a reply does not depend on the batch", len({reply.stdout for reply in replies}) == 1, replies)

long_text = TEXT * 6
digests = [
    run(path, "--raw", "--reproducible", "-n", 0, "--batch", batch, long_text, **settings).stdout
    for path, batch, settings in [
        (folder, 512, {}),
        (folder, 1, {}),
        (folder, 33, {"OPS_DEVICE": "cpu", "OPS_ISA": "generic", "OPS_THREADS": "3"}),
        (llama.folder(tensors={"model.norm.weight": llama.tensors["model.norm.weight"] * 2}), 512, {}),
    ]
]
expect("one digest, as a prompt or one by one", b"digest" in digests[0] and len(set(digests[:3])) == 1, digests)
expect("another model has another digest", digests[3] != digests[0], digests)

prompt = ids_of(run(folder, "--raw", "--ids", "-n", 0, long_text))[0]
for context in CONTEXT, 50:
    surprises = []
    for start in range(0, len(prompt), context):
        ids = prompt[start : start + context]
        logits = llama.logits(ids)[:-1]
        surprises += [*np.log(np.exp(logits).sum(1)) - logits[np.arange(len(logits)), ids[1:]]]
    text = saved({"text": long_text.encode()}) / "text"
    process = run(folder, "--exact", "--context", context, "--perplexity", text)
    words = process.stdout.split()
    is_right = words and np.isclose(float(words[1]), np.exp(np.mean(surprises)), 1e-5)
    expect(f"perplexity, in a context of {context}", is_right and int(words[3]) == len(surprises), process)
clean, windows = (
    run(folder, "--perplexity", saved({"text": text}) / "text") for text in (b"a\nb\n", b"\xef\xbb\xbfa\r\nb\r\n")
)
expect("a text saved on Windows has the same perplexity", clean.stdout == windows.stdout != b"", clean, windows)

# With --raw each line is a text of its own, so these are 2,000 draws of one token.
process = run(
    folder, "--raw", "--ids", "--exact", "-n", 1, "--top-k", 3, "--temperature", 0.5, input=b"a\n" * 2000
)
draws = np.bincount(sum(ids_of(process)[1::2], []), minlength=VOCABULARY)
logits = llama.logits([ord("a")])[0]
weights = np.where(logits >= np.sort(logits)[-3], np.exp(logits / 0.5), 0)
is_fair = np.abs(draws / 2000 - weights / weights.sum()).max() < 0.04 and not draws[weights == 0].any()
expect("tokens are drawn from the top k, by their weights", is_fair, draws[draws > 0], process.stderr[-200:])
seeded = [run(folder, "--ids", "-n", 20, "--top-k", 0, "--seed", seed, "hi").stdout for seed in (1, 1, 2)]
expect("a seed decides the reply", seeded[0] == seeded[1] != seeded[2], seeded)

file = saved({}) / "logits"
process = run(folder, "--ids", "--exact", "-n", 3, "--logits", file, input=b"hello\r\n\nthe\n")
history = sum(ids_of(process), [])
got = np.fromfile(file, np.float32).reshape(-1, VOCABULARY)
remembers = len(ids_of(process)) == 4 and np.abs(got - llama.logits(history)).max() < 1e-4
expect("a chat keeps its history", remembers and history.count(tiny.END_OF_TURN) == 4, process)

# Every state has a large first element, which this head turns into one token.
untied = models["Llama 3"]
for token, wanted in (tiny.END_OF_TURN, b"\n"), (tiny.TOKENS.index("hello"), b"hellohellohello\n"):
    embedding = untied.tensors["model.embed_tokens.weight"].copy()
    embedding[:, 0] = 100
    head = np.zeros((VOCABULARY, WIDTH))
    head[token, 0] = 10
    process = run(
        untied.folder(tensors={"model.embed_tokens.weight": embedding, "lm_head.weight": head}), "-n", 3, "hi"
    )
    expect(
        f"the reply {wanted}, with its speed",
        process.stdout == wanted and b"tokens read" in process.stderr,
        process,
    )

process = run(llama.folder(files={"tokenizer.json": None}), "--bench")
pattern = rb"prompt of 512 [\d.]+ ms, token after 128 [\d.]+ ms, after (2048|4096) [\d.]+ ms\n"
expect("--bench needs no tokenizer", re.fullmatch(pattern, process.stdout), process)

expect_refusal("the context of 20 tokens is full", folder, "--raw", "--temperature", 0, "--context", 20, "the")
expect_refusal("the context is full: the text so far has 400", folder, "--raw", "x" * 400)
expect_refusal("the model was made for 300", folder, "--context", 301, "hi")
expect_refusal("the prompt is empty", folder, "--raw", "")
expect_refusal("UTF-8", folder, input=b"\xff\n")
expect_refusal("usage: llm", status=2)
expect_refusal("usage: llm", folder, "two", "prompts", status=2)
expect_refusal("--temperature is '0,7'", folder, "--temperature", "0,7")
expect_refusal("-n is '-1'", folder, "-n", -1)
expect_refusal("give one", folder, "--bench", "hi")
expect_refusal("No such file", folder / "absent")
expect_refusal("absent: No such file", folder, "--perplexity", "absent")
expect_refusal("takes at least 2", folder, "--perplexity", "/dev/null")
expect_refusal("No space left", folder, "--logits", "/dev/full", "hi")
expect_refusal("names no architecture", folder / "model.safetensors")
with Path("/dev/full").open("w") as full:
    expect_refusal("cannot write", folder, "hi", stdout=full)
for cause, changes in {
    "'gpt2'": {"model_type": "gpt2"},
    "'yarn'": {"rope_scaling": {"type": "yarn"}},
    "'gelu'": {"hidden_act": "gelu"},
    "use_sliding_window": {"use_sliding_window": True},
    "quantization_config": {"quantization_config": {}},
    "partial_rotary_factor": {"partial_rotary_factor": 0.5},
    "has no hidden_size": {"hidden_size": None},
    "hidden_size is not a number": {"hidden_size": "64"},
    "num_attention_heads is 0": {"num_attention_heads": 0},
    "for 3 key-value heads": {"num_key_value_heads": 3},
    "has size 96, not 128": {"intermediate_size": 128},
    "a further tensor, model.layers.1": {"num_hidden_layers": 1},
    "has no lm_head.weight": {"tie_word_embeddings": False},
}.items():
    expect_refusal(cause, llama.folder(changes), "hi")
expect_refusal("a logit is", llama.folder(tensors={"model.norm.weight": np.full(WIDTH, np.inf)}), "hi")
expect_refusal(
    "but the model has 9", llama.folder(tensors={"model.embed_tokens.weight": np.ones((9, WIDTH))}), "hi"
)
expect_refusal("'gemma'", llama.gguf(metadata={"general.architecture": "gemma"}), "hi")
expect_refusal("'yarn'", llama.gguf(keys={"rope.scaling.type": "yarn"}), "hi")
expect_refusal("rope.dimension_count", llama.gguf(keys={"rope.dimension_count": 8}), "hi")
for key, value in ("attention.causal", False), ("attention.sliding_window", 2), ("rope.scaling.attn_factor", 2.0):
    expect_refusal(key, llama.gguf(keys={key: value}), "hi")
expect_refusal("llama.block_count is 0", llama.gguf(keys={"block_count": 0}), "hi")
report()
