"""Tiny tokenizers for tests, from the standard library alone.

In the byte-level one, ids 0 to 255 are the bytes, MERGES make the next ids in order, and ADDED come last.
"""

import json

VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
HIDDEN = [byte for byte in range(256) if byte not in VISIBLE]
LETTERS = [chr(byte if byte in VISIBLE else 256 + HIDDEN.index(byte)) for byte in range(256)]


def spelled(text):
    return "".join(LETTERS[byte] for byte in text.encode())


PAIRS = ["h|e", " |t", " t|he", "l|l", "he|ll", "hell|o", "a|a", "aa|aa", " | ", "1|2", "'|s", "\n|\n", "e|r"]
MERGES = [[spelled(part) for part in pair.split("|")] for pair in PAIRS]
ADDED = {"<|endoftext|>": True, "<|im_start|>": True, "<|im_end|>": True, "<think>": False}  # is it special?
TOKENS = [*LETTERS, *("".join(pair) for pair in MERGES), *ADDED]
END_OF_TURN = TOKENS.index("<|im_end|>")


def chatml_template(system="Be brief."):
    opening = "{{ '<|im_start|>system\\n" + system + "<|im_end|>\\n' }}" if system else ""
    return (
        opening + "{% for m in messages %}{{ '<|im_start|>' ~ m.role ~ '\\n' ~ m.content ~ '<|im_end|>\\n' }}"
        "{% endfor %}{{ '<|im_start|>assistant\\n' if add_generation_prompt }}"
    )


def added_token(number, content, **options):
    plain = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    return {"id": number, "content": content} | plain | options


def byte_level(use_regex=True):
    return {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": use_regex}


def bpe_json():
    """tokenizer.json in the style of SmolLM2."""
    digits = {"type": "Digits", "individual_digits": True}
    return {
        "version": "1.0",
        "added_tokens": [added_token(TOKENS.index(text), text, special=kind) for text, kind in ADDED.items()],
        "normalizer": None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [digits, byte_level()]},
        "post_processor": None,
        "decoder": byte_level(),
        "model": {
            "type": "BPE",
            "vocab": {text: number for number, text in enumerate(TOKENS)},
            "merges": [" ".join(pair) for pair in MERGES],
        },
    }


def bpe_files():
    """The files of a Hugging Face folder, as bytes by name."""
    settings = {"eos_token": "<|im_end|>", "chat_template": chatml_template()}
    return {
        "tokenizer.json": json.dumps(bpe_json()).encode(),
        "tokenizer_config.json": json.dumps(settings).encode(),
    }


def bpe_metadata():
    """The same tokenizer, as GGUF's values by key."""
    normal, control, user_defined = 1, 3, 4
    types = {text: control if is_special else user_defined for text, is_special in ADDED.items()}
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "smollm",
        "tokenizer.ggml.tokens": list(TOKENS),
        "tokenizer.ggml.token_type": [types.get(text, normal) for text in TOKENS],
        "tokenizer.ggml.merges": [" ".join(pair) for pair in MERGES],
        "tokenizer.ggml.eos_token_id": END_OF_TURN,
        "tokenizer.chat_template": chatml_template(),
    }


SPECIAL_PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789"
PIECES = [*SPECIAL_PIECES, *CHARACTERS, *("##" + c for c in CHARACTERS), *".,!?$中", "the", "cat", "cafe", "##ing"]


def wordpiece_json():
    """tokenizer.json in the style of an uncased BERT. The ids are the places in PIECES."""
    options = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, "lowercase": True}
    return {
        "version": "1.0",
        "added_tokens": [added_token(number, text) for number, text in enumerate(SPECIAL_PIECES)],
        "normalizer": {"type": "BertNormalizer"} | options,
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {text: number for number, text in enumerate(PIECES)},
        },
    }


def wordpiece_files():
    return {"tokenizer.json": json.dumps(wordpiece_json()).encode()}
