"""The examples' tokenizers on tiny vocabularies, whose ids can be worked out, and on bad input. Prints TAP."""

import os
import time

from support import text_cases as cases
from support import tiny_tokenizers as tiny
from support.tap import report
from support.text_cases import check, check_refused

TOKENS = [*tiny.TOKENS, *cases.LLAMA3_TOKENS, "ox"]  # no merge makes the last
FIRST, END_OF_LLAMA_TURN = TOKENS.index("<|begin_of_text|>"), TOKENS.index("<|eot_id|>")
FOLDER, GGUF = tiny.bpe_files(), tiny.bpe_metadata()


def ids(pieces):
    """The pieces have / between them. One that is not a token stands for its bytes."""
    numbers = []
    for piece in pieces.split("/"):
        spelling = tiny.spelled(piece)
        numbers += [TOKENS.index(spelling)] if spelling in TOKENS else piece.encode()
    return numbers


def split_as(*texts):
    return [(text.replace("/", ""), ids(text)) for text in texts]


def changed(json, model=None, **stages):
    return {"tokenizer.json": json | stages | {"model": json["model"] | (model or {})}}


def folder_with(model=None, **stages):
    return FOLDER | changed(tiny.bpe_json(), model, **stages)


def gguf_with(**values):
    return GGUF | {f"tokenizer.ggml.{key}": value for key, value in values.items()}


def with_template(model, template):
    if "tokenizer.json" in model:
        return model | {"tokenizer_config.json": {"chat_template": template}}
    return model | {"tokenizer.chat_template": template}


def check_both(name, action, models, texts):
    for source, model in zip(("folder", "GGUF"), models, strict=True):
        check(f"{name} ({source})", action, model, texts)


SMOL = FOLDER, GGUF
GPT2 = folder_with(pre_tokenizer=tiny.byte_level()), gguf_with(pre="gpt-2")
QWEN = (
    folder_with(normalizer={"type": "NFC"}, pre_tokenizer=cases.split_by(cases.QWEN2_PATTERN)),
    gguf_with(pre="qwen2"),
)
LLAMA = (
    folder_with(
        {"ignore_merges": True, "merges": tiny.MERGES, "vocab": {text: i for i, text in enumerate(TOKENS)}},
        added_tokens=[tiny.added_token(TOKENS.index(text), text) for text in cases.LLAMA3_TOKENS],
        pre_tokenizer=cases.split_by(cases.LLAMA3_PATTERN),
        post_processor=cases.starting_with(TOKENS[FIRST], FIRST),
    ),
    gguf_with(
        pre="llama-bpe",
        tokens=TOKENS,
        token_type=[3 if text in cases.LLAMA3_TOKENS else 1 for text in TOKENS],
        bos_token_id=FIRST,
    ),
)

# ---- Byte-level BPE ----

for name, models, texts in [
    ("the earliest merge wins, then the leftmost", SMOL, split_as("hello/ the", "he/r", "aaaa/aa/a", "o/x", "")),
    ("merges stay within words", SMOL, split_as("a/  / the", "it/'s", "1/2", "a/\n/\n/a", "a/\n\n")),
    ("every byte has a token", SMOL, split_as("\0/é/\xad/\x7f/😀/\0", "e/\u0301")),
    ("added tokens are whole", SMOL, split_as("a/<|im_end|>/<think>/a", "</<|im_start|>/<|im_end|")),
    ("U+0085 is a space and U+180E is not", SMOL, split_as("  /\x85", " / /\u180e")),
    ("a numeral of any script is split off", SMOL, split_as("  /Ⅷ", "  /²", " / /x")),
    ("GPT-2 keeps digits together", GPT2, split_as("12/12", " / /²")),
    ("Qwen2 splits digits and keeps new lines", QWEN, split_as("1/2", "a/\n\n/a")),
    ("a contraction ends its word in either case", QWEN, split_as("'/R/e/r", "'/X/er")),
    ("Qwen2 composes", QWEN, [("e\u0301\u212b", ids("éÅ")), ("q\u0307\u0323", ids("q\u0323\u0307"))]),
    ("composing loses no Hangul vowel", QWEN, [("\u1100\u1161\u11a7", ids("가\u11a7"))]),
    ("a long run of marks", QWEN, [("\u0f73" * 200_000, ids("\u0f71" * 200_000 + "\u0f72" * 200_000))]),
    ("long runs", QWEN, [("a" * 400_001, ids("aaaa") * 100_000 + ids("a")), (" " * 400_000, ids("  ") * 200_000)]),
    ("many words", SMOL, [("1 the" * 100_000, ids("1/ the") * 100_000)]),
    (
        "Llama 3 has a first token, digits in threes and whole words",
        LLAMA,
        [(text, [FIRST, *numbers]) for text, numbers in split_as("", "12/1/2/12", "ox", "o/x/e/n")],
    ),
]:
    check_both(name, "text", models, texts)

check("add_bos_token can be off", "text", LLAMA[1] | {"tokenizer.ggml.add_bos_token": False}, split_as("ox"))
check("add_eos_token", "text", gguf_with(add_eos_token=True), [("a", ids("a/<|im_end|>"))])

lacking = {text: i for i, text in enumerate(tiny.TOKENS) if text != "z"}
without_z = folder_with({"vocab": lacking}), gguf_with(tokens=[t if t != "z" else "zz" for t in tiny.TOKENS])
check_both("a byte that has no token is dropped before merging", "text", without_z, [("hze z", ids("he/ "))])
check(
    "or becomes the unknown token",
    "text",
    folder_with({"vocab": lacking, "unk_token": "?"}),
    [("hze", ids("h?e"))],
)

added = [
    tiny.added_token(300, "<a>", lstrip=True),
    tiny.added_token(301, "<a>>", rstrip=True),
    tiny.added_token(302, "e\u0301!", normalized=True),
]
check(
    "added tokens strip spaces, match normalised text, and the longest wins",
    "text",
    folder_with(added_tokens=added, normalizer={"type": "NFC"}),
    [("x \n<a> ", [120, 300, 32]), (" <a>>\u3000x", [32, 301, 120]), ("é!e\u0301!", [302, 302])],
)

texts = [b" the", b"<think>", b"", b"", b"", b""]
numbers = [*ids(" the/<think>/<|im_start|>"), -1, len(tiny.TOKENS), 2**31 - 1]
check_both("the text of a token", "token", SMOL, [(i, [0, *t]) for i, t in zip(numbers, texts, strict=True)])
check_both("the text of each byte", "token", SMOL, [(byte, [0, byte]) for byte in range(256)])
check("an unused token has no text", "token", gguf_with(token_type=[5] + [1] * (len(tiny.TOKENS) - 1)), [(0, [0])])
endings = {
    "generation_config.json": {"eos_token_id": [1, 2]},
    "config.json": {"eos_token_id": 3},
    "tokenizer_config.json": {"eos_token": {"content": "\4"}},
}
check_both(
    "all the endings count",
    "token",
    (FOLDER | endings, gguf_with(eos_token_id=1, eot_token_id=2, eom_token_id=3)),
    [(0, [0, 0]), (1, [1, 1]), (2, [1, 2]), (3, [1, 3])],
)
check("eos_token is an ending", "token", FOLDER | endings, [(4, [1, 4]), (tiny.END_OF_TURN, [0])])

# ---- Chat ----

SYSTEM = "<|im_start|>/system\nBe brief./<|im_end|>/\n/"
TURN = "<|im_start|>/us/er/\n/hello/ /<|im_end|>/\n/<|im_start|>/assistant\n"
check_both("ChatML opens with its system message", "first", SMOL, [("hello ", ids(SYSTEM + TURN))])
check_both("a later turn closes the reply", "later", SMOL, [("hello ", ids("<|im_end|>/\n/" + TURN))])
bare = tiny.chatml_template(None)
for name, template, pieces in [
    ("no system message", bare, TURN),
    ("a quote in its system message", tiny.chatml_template(r"I\'m"), SYSTEM.replace("Be brief.", "I'm") + TURN),
    ("a reply that starts by thinking", bare.replace(r"assistant\n", r"assistant\n<think>"), TURN + "/<think>"),
    ("a text for tools", "{% if tools %}{{ 'Tools. You are free to call them.' }}{% endif %}" + bare, TURN),
    ("a name", [{"name": "tools", "template": ""}, {"name": "default", "template": bare}], TURN),
]:
    check(f"a template with {name}", "first", with_template(FOLDER, template), [("hello ", ids(pieces))])
windows = bare.replace(r"\n", "\r\n").encode("utf-8-sig")
check(
    "chat_template.jinja comes first", "first", FOLDER | {"chat_template.jinja": windows}, [("hello ", ids(TURN))]
)

# In this zone it is about noon, so the date cannot change while the test runs.
os.environ["TZ"] = f"NOON{time.gmtime().tm_hour - 12}"
time.tzset()
START, END = "<|start_header_id|>/", "/<|end_header_id|>/\n\n/"
LLAMA_TURN = f"{START}us/er{END}hello/<|eot_id|>/{START}assistant{END}"
for version, expression, date in [
    ("3.0", None, None),
    ("3.1", '"04 May 2021"', "04 May 2021"),
    ("3.2", 'strftime_now("%d %b %Y")', time.strftime("%d %b %Y").replace("12", "/12/", 1)),
]:
    models = [with_template(model, cases.llama3_template(expression)) for model in LLAMA]
    header = (
        f"{START}system{END}Cutting Knowledge Date: May 2020\nToday Date: {date}/\n\n/<|eot_id|>/" if date else ""
    )
    check_both(
        f"Llama {version} opens", "first", models, [("\x1c hello\u2003\n", [FIRST, *ids(header + LLAMA_TURN)])]
    )
check_both("a later turn of Llama 3", "later", models, [("hello", ids("<|eot_id|>/" + LLAMA_TURN))])
check_both("the end of a turn is an ending", "token", models, [(END_OF_LLAMA_TURN, [1])])

for template in [
    None,
    "{{ '[INST]' ~ messages[0].content }}",
    "{{ bos_token }}" + bare,
    "{% set system_prompt = 'Hi' %}" + bare,
    bare + "{{ '<think>' }}",
    tiny.chatml_template("Be ' ~ mood ~ '."),
    tiny.chatml_template("' ~ 'You are kind.' ~ '"),
    tiny.chatml_template()[:30],
]:
    check_refused("--raw", "first", with_template(FOLDER, template))
check_refused("no chat template", "later", with_template(GGUF, None))
check_both("plain text needs no template", "text", [with_template(m, "?") for m in SMOL], split_as("hello"))

# ---- WordPiece ----


def bert_with(model=None, options=None, **stages):
    json = tiny.wordpiece_json()
    json["normalizer"] |= options or {}
    return changed(json, model, **stages)


for name, model, text, pieces in [
    ("an empty text", tiny.wordpiece_files(), "", ""),
    ("the longest piece comes first", bert_with(), "the cats eating", "the cat ##s e ##a ##t ##ing"),
    ("case and accents go", bert_with(), "CAFÉ cafe\u0301", "cafe cafe"),
    ("punctuation and Chinese stand alone", bert_with(), "a$b,中c—d", "a $ b , 中 c [UNK] d"),
    ("controls go and spaces split", bert_with(), "c\0a\u200b\x85\ufffdt\ta\xa0b", "cat a b"),
    ("a word with an unknown part is unknown", bert_with(), "catß a", "[UNK] a"),
    ("special tokens keep their case", bert_with(), "a[MASK]b [sep]", "a [MASK] b [UNK] s ##e ##p [UNK]"),
    ("a long word is unknown", bert_with({"max_input_chars_per_word": 3}), "cat cats", "cat [UNK]"),
    ("nothing is cut off", bert_with(truncation={"max_length": 4}), "a " * 600, "a " * 600),
    ("a cased model", bert_with(options={"lowercase": False}), "Cat café cat", "[UNK] [UNK] cat"),
    ("accents can stay", bert_with(options={"strip_accents": False}), "Cat café İ", "cat [UNK] [UNK]"),
    ("controls can stay", bert_with(options={"clean_text": False}), "a\0 b\x85c", "[UNK] b c"),
    ("Chinese can stay in words", bert_with(options={"handle_chinese_chars": False}), "中中", "[UNK]"),
]:
    numbers = [tiny.PIECES.index(piece) for piece in f"[CLS] {pieces} [SEP]".split()]
    check(f"WordPiece: {name}", "wordpiece", model, [(text, numbers)])

# ---- Bad input ----

for text, offset in [(b"caf\xe9 au lait", 3), (b"\xc3\xa9\xe2\x82", 2), (b"\xc0\x80", 0), (b"a\xed\xa0\x80", 1)]:
    check_refused(f"the text is not UTF-8: see byte {offset},", "text", FOLDER, text)
check_refused("the message is not UTF-8: see byte 1,", "first", GGUF, b"a\xff")
check_refused("the line is not UTF-8: see byte 1,", "wordpiece", bert_with(), b"a\xff")

for cause, model in [
    ("tokenizer.json: No such file", {}),
    ("tokenizer.json is not JSON", {"tokenizer.json": FOLDER["tokenizer.json"][:-9]}),
    ("config.json is not JSON", FOLDER | {"config.json": b"{"}),
    ("the id of eos_token_id", FOLDER | {"config.json": {"eos_token_id": "2"}}),
    ("SentencePiece tokenizer.model", {"tokenizer.model": b""}),
    ("SentencePiece tokenizer (", folder_with({"byte_fallback": True})),
    ("the model is none", {"tokenizer.json": []}),
    ("the model is WordPiece", bert_with()),
    ('no "vocab"', folder_with({"vocab": ["a"]})),
    ('no "merges"', folder_with({"merges": None})),
    ("the id of a is", folder_with({"vocab": {"a": 2**31}})),
    ("vocab is not UTF-8", {"tokenizer.json": FOLDER["tokenizer.json"].replace(b'"~"', b'"\xff"')}),
    ("merge 1 needs 'hx'", folder_with({"merges": ["h e", "h x"]})),
    ("merge 0 is not two tokens", folder_with({"merges": [["h", "e", "l"]]})),
    ("dropout", folder_with({"dropout": 0.1})),
    ("end_of_word_suffix", folder_with({"end_of_word_suffix": "</w>"})),
    ("the normaliser is NFKC", folder_with(normalizer={"type": "Sequence", "normalizers": [{"type": "NFKC"}]})),
    ("the pre-tokenizer is Metaspace", folder_with(pre_tokenizer={"type": "Metaspace"})),
    ("does not end with ByteLevel", folder_with(pre_tokenizer={"type": "Digits"})),
    ("add_prefix_space", folder_with(pre_tokenizer=tiny.byte_level() | {"add_prefix_space": True})),
    ("a Split is Removed", folder_with(pre_tokenizer=cases.split_by("a", behavior="Removed"))),
    ("does not compile", folder_with(pre_tokenizer=cases.split_by("(a"))),
    ("can match an empty text", folder_with(pre_tokenizer=cases.split_by("a*"))),
    *((f"at '{end}'", folder_with(pre_tokenizer=cases.split_by("a" + end))) for end in (r"\h", "$", "{1,3}+")),
    ("single_word", folder_with(added_tokens=[tiny.added_token(300, "a", single_word=True)])),
    ("RobertaProcessing", folder_with(post_processor={"type": "RobertaProcessing"})),
    ("has no tokenizer", gguf_with(model=None)),
    ("'llama', which is SentencePiece", gguf_with(model="llama")),
    ("the pre-tokenizer is 'falcon'", gguf_with(pre="falcon")),
    *(("does not say how text is split", gguf_with(pre=pre)) for pre in ("default", None)),
    ("has 0 tokens", gguf_with(tokens=None)),
    ("lacks tokenizer.ggml.merges", gguf_with(merges=None)),
    ("tokenizer.ggml.token_type", gguf_with(token_type=[1, 1])),
    ("eos_token_id is 999", gguf_with(eos_token_id=999)),
    ("tokenizer.ggml.bos_token_id", gguf_with(add_bos_token=True)),
]:
    check_refused(cause, "text", model)

for cause, model in [
    ("the model is BPE", FOLDER),
    ("the normaliser is NFC", bert_with(normalizer={"type": "NFC"})),
    ("the pre-tokenizer is Whitespace", bert_with(pre_tokenizer={"type": "Whitespace"})),
    ("U+0000", bert_with({"vocab": {"a": 0, "a\0": 1}})),
    ("lacks <unk>", bert_with({"unk_token": "<unk>"})),
    ("max_input_chars_per_word", bert_with({"max_input_chars_per_word": None})),
]:
    check_refused(cause, "wordpiece", model)

report()
