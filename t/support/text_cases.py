"""What the two tests of the tokenizers share: running text_driver, and the styles of Llama 3 and Qwen2."""

from support import model_files, programs
from support.tap import results
from support.tiny_tokenizers import byte_level


def run(action, model, texts, **settings):
    """`model` is a folder's path, a folder's files by name, or GGUF metadata."""
    if isinstance(model, dict) and any(key.startswith("tokenizer.ggml.") for key in model):
        metadata = {key: value for key, value in model.items() if value is not None}
        model = programs.saved({"model.gguf": model_files.gguf(metadata, {})}) / "model.gguf"
    elif isinstance(model, dict):
        model = programs.saved(model)
    encoded = [text if isinstance(text, bytes) else str(text).encode() for text in texts]
    return programs.run(
        action, model, input=b"".join(b"%d\n%b" % (len(text), text) for text in encoded), **settings
    )


def check(name, action, model, cases):
    """Each case is a text and the numbers that the driver should print for it."""
    process = run(action, model, [text for text, _ in cases])
    lines = [[int(word) for word in line.split()] for line in process.stdout.splitlines()]
    if process.returncode or not cases or len(lines) != len(cases):
        faults = [f"status {process.returncode}, {len(lines)} lines for {len(cases)} texts: {process.stderr!r}"]
    else:
        faults = [
            f"{text!a:.300} gave {got!a:.300}, not {wanted!a:.300}"
            for (text, wanted), got in zip(cases, lines, strict=True)
            if got != wanted
        ]
    results.append((name, faults))


def check_refused(cause, action, model, text="a"):
    # A program that fails frees nothing.
    process = run(action, model, [text], LSAN_OPTIONS="detect_leaks=0")
    refused = process.returncode == 1 and not process.stdout and cause.encode() in process.stderr
    results.append((f"refused: {cause}", [] if refused else [f"status {process.returncode}: {process.stderr!r}"]))


def split_by(pattern, **options):
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False} | options
    return {"type": "Sequence", "pretokenizers": [split, byte_level(use_regex=False)]}


LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN2_PATTERN = LLAMA3_PATTERN.replace("{1,3}", "")
LLAMA3_TOKENS = ["<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"]


def starting_with(token, number):
    """Llama 3's kind of post-processor."""
    single = [{"SpecialToken": {"id": token, "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    tokens = {token: {"id": token, "ids": [number], "tokens": [token]}}
    template = {"type": "TemplateProcessing", "single": single, "pair": single, "special_tokens": tokens}
    return {"type": "Sequence", "processors": [byte_level(), template]}


def llama3_template(date=None):
    """`date` is a Jinja expression, for the system header of Llama 3.1 and later."""
    header = (
        "{% set date_string = " + str(date) + ' %}{% set system_message = "" %}'
        r"{{ '<|start_header_id|>system<|end_header_id|>\n\n' ~ 'Cutting Knowledge Date: May 2020\n' }}"
        r"{{ 'Today Date: ' ~ date_string ~ '\n\n' ~ system_message ~ '<|eot_id|>' }}"
    )
    return (
        "{{ bos_token }}" + (header if date else "") + "{% for m in messages %}"
        r"{{ '<|start_header_id|>' ~ m.role ~ '<|end_header_id|>\n\n' ~ m.content | trim ~ '<|eot_id|>' }}"
        r"{% endfor %}{{ '<|start_header_id|>assistant<|end_header_id|>\n\n' if add_generation_prompt }}"
    )
