"""The llm example beside `transformers`: on small random models of each architecture, as folders and through the
`gguf` package; and on SmolLM2, if OPS_TEST_MODELS names a folder that holds SmolLM2-135M-Instruct/. Prints TAP.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from support import tiny_tokenizers as tiny
from support.programs import real_model, run, saved
from support.tap import expect, report

TOP = Path(__file__).parent.parent
SHAPE = {"hidden_size": 128, "intermediate_size": 192, "num_attention_heads": 4, "num_key_value_heads": 2}
SHAPE |= {"num_hidden_layers": 3, "vocab_size": len(tiny.TOKENS), "bos_token_id": None}
SHAPE |= {"eos_token_id": tiny.END_OF_TURN}
LLAMA3 = {"rope_type": "llama3", "factor": 32.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
LLAMA3 |= {"original_max_position_embeddings": 128, "rope_theta": 500000.0}
CONFIGS = {
    "Llama with biases": transformers.LlamaConfig(**SHAPE, attention_bias=True, mlp_bias=True),
    "Llama 3": transformers.LlamaConfig(**SHAPE, rope_parameters=LLAMA3, tie_word_embeddings=True),
    "Llama with linear rope": transformers.LlamaConfig(
        **SHAPE, rope_parameters={"rope_type": "linear", "factor": 4.0, "rope_theta": 10000.0}
    ),
    "Qwen2": transformers.Qwen2Config(**SHAPE),
    "Qwen3": transformers.Qwen3Config(**SHAPE, head_dim=64),
}
transformers.logging.disable_progress_bar()
torch.manual_seed(0)
torch.set_grad_enabled(False)


def as_gguf(folder, kind):
    path = saved({}) / "model.gguf"
    subprocess.run([sys.executable, TOP / "examples/llm/to_gguf.py", folder, path, kind], check=True)
    return path


def check_logits(name, model, path, *arguments):
    file = saved({}) / "logits"
    process = run(path, "--exact", "--ids", "-n", 40, "--logits", file, *arguments)
    if process.returncode != 0:
        return expect(name, False, process)
    wanted = model(torch.tensor([list(map(int, process.stdout.split()))])).logits[0].numpy()
    got = np.fromfile(file, np.float32).reshape(-1, wanted.shape[1])
    error = np.abs(got - wanted[: len(got)]).max()
    print(f"# {name}: {len(got)} tokens, logits within {error:.1e}")
    return expect(f"{name}: the logits are within 1e-3", error < 1e-3 and len(got) >= len(wanted) - 1, error)


def perplexity(path, text, *options):
    return float(run(path, "--perplexity", text, *options).stdout.split()[1])


text = (TOP / "LICENSE").read_text()
for name, config in CONFIGS.items():
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    for (
        key,
        tensor,
    ) in model.named_parameters():  # norms start as ones and biases as zeros, which would hide a fault
        tensor.normal_("norm" in key, tensor.shape[-1] ** -0.5)
    folder = saved(tiny.bpe_files())
    model.save_pretrained(folder, max_shard_size="500KB")
    check_logits(f"{name}, in shards", model, folder, "--raw", text)
    check_logits(f"{name}, as GGUF", model, as_gguf(folder, "f32"), "--raw", text)

if folder := real_model("SmolLM2-135M-Instruct"):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()
    paths = {kind: as_gguf(folder, kind) for kind in ("bf16", "q8_0")}
    check_logits("SmolLM2", model, folder, f"What does this allow?\n{text}")
    check_logits("SmolLM2 as GGUF", model, paths["bf16"], "Why is the sky blue?")
    for kind, path in paths.items():
        default, exact = (perplexity(path, TOP / "t/released/digits.c", *more) for more in ([], ["--exact"]))
        print(f"# SmolLM2 in {kind}: perplexity {default} by default, {exact} with --exact")
        expect(f"SmolLM2 in {kind}: the defaults keep perplexity within 0.5%", abs(default / exact - 1) < 0.005)
    story = ["--raw", "--reproducible", "--temperature", 0]
    first = run(folder, *story, "-n", 196, "Once upon a time").stdout.decode()
    whole, digest = "Once upon a time" + first[: first.rindex("\ndigest")], first.splitlines()[-1]
    again = run(folder, *story, "-n", 0, whole, OPS_DEVICE="cpu", OPS_THREADS="1").stdout.decode()
    print("#", digest)
    expect("SmolLM2: 200 tokens give one digest, made one by one or read at once", digest in again, first, again)
    expect("it is the README's digest", digest.split()[-1] in (TOP / "README.md").read_text(), digest)
report()
