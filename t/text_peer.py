"""The examples' tokenizers beside the `tokenizers` package, and their chat beside `transformers`. Prints TAP.

OPS_TEST_MODELS may name a folder that holds SmolLM2-135M-Instruct/ and all-MiniLM-L6-v2/.
"""

import importlib.util
import itertools
import json
import os
import random
from pathlib import Path

from support import text_cases as cases
from support import tiny_tokenizers as tiny
from support.tap import report
from support.text_cases import check
from tokenizers import Tokenizer, trainers

SEED = int(os.environ.get("OPS_TEST_SEED", "0"), 0)
HAS_CHAT = all(importlib.util.find_spec(name) for name in ("transformers", "jinja2"))
generator = random.Random(SEED)
print("# seed", SEED)

# Only old characters, since the libraries' tables are from different versions of Unicode.
BLOCKS = [(0, 0x250), (0x300, 0x530), (0x900, 0x970), (0xF71, 0xF85), (0x1100, 0x1200), (0x1E00, 0x2070)]
BLOCKS += [(0x2150, 0x2190), (0x3000, 0x3100), (0x4E00, 0x4E20), (0xAC00, 0xAC40), (0x1F600, 0x1F650)]
FRAGMENTS = [
    *"the quick Brown fox hello tokenizer unaffable naïve Straße İstanbul ΟΔΟΣ 中文 ﬁ 3.14 1234567 ²Ⅷ٣".split(),
    *"'s 'S 'ſ 'LL 're 'Ve 'ﬆ ’s e\u0301 \u0323\u0307 \u212a\u212b \u1100\u1161 \u11a7 \u11a8 ... ?! ## $".split(),
    *"\0\4\t\n\v\f\r\x1c\x1f\x7f\x85\xa0\xad\u180e\u2003\u200b\u2028\u3000\ue000\ufeff\ufffd\U0002b820\U0010ffff",
    *[" "] * 12,
    *["\r\n", "\n\n", "<|im_", "<|", "<a>", "<a>>", "É!", "[SEP]", "[mask]", *tiny.ADDED, *cases.LLAMA3_TOKENS],
]


def fragment():
    if generator.random() < 0.25:
        return "".join(map(chr, generator.choices(range(*generator.choice(BLOCKS)), k=generator.randint(1, 4))))
    return generator.choice(FRAGMENTS) * generator.choice([1, 1, 1, 1, 2, 3, 7])


def random_texts(count):
    return ["".join(fragment() for _ in range(generator.randrange(20))) for _ in range(count)]


TEXTS = random_texts(1500) + [
    run * 5000 + end for run in ("a", " ", "\n", " \n", "7", "\u0f73") for end in ("", "x")
]
CORPUS = random_texts(1000)


def compare(name, action, content, sources=None):
    """`content` is that of tokenizer.json."""
    peer = Tokenizer.from_str(json.dumps(content))
    peer.no_padding()
    peer.no_truncation()
    wanted = [(text, peer.encode(text).ids) for text in TEXTS]
    for source, model in (sources or {"folder": {"tokenizer.json": content}}).items():
        check(f"{name} has the package's ids ({source})", action, model, wanted)


def compare_chat(name, peer, sources):
    def ids(*contents):
        roles = itertools.cycle(["user", "assistant"])
        messages = [{"role": next(roles), "content": content} for content in contents]
        return peer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)

    so_far = len(ids("Hi") + peer.encode("Yes", add_special_tokens=False))
    first = [(text, ids(text)) for text in TEXTS[:200]]
    later = [(text, ids("Hi", "Yes", text)[so_far:]) for text in TEXTS[:200]]
    for source, model in sources.items():
        check(f"{name} starts a chat as transformers does ({source})", "first", model, first)
        check(f"{name} goes on as transformers does ({source})", "later", model, later)


def trained(start, trainer, corpus=CORPUS):
    tokenizer = Tokenizer.from_str(json.dumps(start | {"added_tokens": []}))
    tokenizer.train_from_iterator(corpus, trainer)
    return json.loads(tokenizer.to_str())


def trained_bpe(special, alphabet=tiny.LETTERS, **stages):
    options = {"special_tokens": special, "initial_alphabet": alphabet, "show_progress": False}
    return trained(tiny.bpe_json() | stages, trainers.BpeTrainer(vocab_size=1500, **options))


def with_added_tokens(content):
    """Of the kinds that GGUF cannot hold."""
    options = {"<a>": {"lstrip": True}, "<a>>": {"rstrip": True}, "E\u0301!": {"normalized": True}}
    peer = Tokenizer.from_str(json.dumps(content))
    new = [text for text in options if peer.token_to_id(text) is None]
    more = [tiny.added_token(i, text, **options[text]) for i, text in enumerate(new, peer.get_vocab_size())]
    return content | {"added_tokens": content["added_tokens"] + more}


def metadata_of(content, pre, template):
    tokens = sorted(content["model"]["vocab"], key=content["model"]["vocab"].get)
    special = {token["content"] for token in content["added_tokens"]}
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": pre,
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": [3 if token in special else 1 for token in tokens],
        "tokenizer.ggml.merges": [m if isinstance(m, str) else " ".join(m) for m in content["model"]["merges"]],
        "tokenizer.ggml.bos_token_id": 0,
        "tokenizer.chat_template": template,
    }


def compare_bpe(name, pre, content, template, folder=None):
    files = {"tokenizer.json": content, "tokenizer_config.json": {"chat_template": template}}
    sources = {"folder": folder or files, "GGUF": metadata_of(content, pre, template)}
    compare(name, "text", content, sources)
    if HAS_CHAT:
        from transformers import PreTrainedTokenizerFast

        peer = PreTrainedTokenizerFast(
            tokenizer_object=Tokenizer.from_str(json.dumps(content)),
            bos_token=content["added_tokens"][0]["content"],
            chat_template=template,
        )
        compare_chat(name, peer, sources)


# Like the real one, this SmolLM2 lacks some bytes. This Llama 3 lacks some merges, so that whole words matter.
smol = trained_bpe(list(tiny.ADDED), alphabet=[])
smol["model"]["merges"] = [pair for pair in smol["model"]["merges"] if tiny.LETTERS[4] not in "".join(pair)]
smol["model"]["vocab"]["(no byte 4)"] = smol["model"]["vocab"].pop(tiny.LETTERS[4])
llama = trained_bpe(cases.LLAMA3_TOKENS, pre_tokenizer=cases.split_by(cases.LLAMA3_PATTERN))
llama["model"] |= {"ignore_merges": True, "merges": llama["model"]["merges"][:600]}
llama["post_processor"] = cases.starting_with(cases.LLAMA3_TOKENS[0], 0)
qwen = trained_bpe(list(tiny.ADDED), normalizer={"type": "NFC"}, pre_tokenizer=cases.split_by(cases.QWEN2_PATTERN))

compare_bpe("a small SmolLM2", "smollm", smol, tiny.chatml_template())
compare_bpe("a small Llama 3", "llama-bpe", llama, cases.llama3_template('"04 May 2021"'))
compare_bpe("a small Qwen2", "qwen2", qwen, tiny.chatml_template(None))
compare("a small Qwen2 with more added tokens", "text", with_added_tokens(qwen))

for options in [
    {},
    {"lowercase": False},
    {"strip_accents": False},
    {"lowercase": False, "strip_accents": True, "clean_text": False, "handle_chinese_chars": False},
]:
    start = tiny.wordpiece_json()
    start["normalizer"] |= options
    trainer = trainers.WordPieceTrainer(vocab_size=4000, special_tokens=tiny.SPECIAL_PIECES, show_progress=False)
    content = trained(start, trainer, [text.replace("\0", "") for text in CORPUS])  # no token may hold it
    compare(f"a small BERT with {options}", "wordpiece", with_added_tokens(content))

if models := os.environ.get("OPS_TEST_MODELS"):
    folder = Path(models, "SmolLM2-135M-Instruct")
    content, settings = (json.loads((folder / f"tokenizer{end}.json").read_bytes()) for end in ("", "_config"))
    compare_bpe("SmolLM2", "smollm", content, settings["chat_template"], folder)
    folder = Path(models, "all-MiniLM-L6-v2")
    compare("MiniLM", "wordpiece", json.loads((folder / "tokenizer.json").read_bytes()), {"folder": folder})

if not HAS_CHAT:
    print("# chat is not compared: it needs transformers and Jinja")
report()
