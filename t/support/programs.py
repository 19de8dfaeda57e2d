"""Runs the example program that is under test on files that are made for it."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from support.tap import expect

scratch = tempfile.TemporaryDirectory()


def saved(files):
    """A new folder. A file is bytes, or JSON, or None if it is missing."""
    folder = Path(tempfile.mkdtemp(dir=scratch.name))
    for name, content in files.items():
        if content is not None:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return folder


def run(*arguments, input=b"", stdout=subprocess.PIPE, **settings):
    command = [sys.argv[1], *map(str, arguments)]
    return subprocess.run(command, input=input, stdout=stdout, stderr=subprocess.PIPE, env=os.environ | settings)


def expect_refusal(cause, *arguments, status=1, **options):
    process = run(*arguments, LSAN_OPTIONS="detect_leaks=0", **options)  # a program that fails frees nothing
    expect(f"refused: {cause}", process.returncode == status and cause.encode() in process.stderr, process)


def real_model(name):
    """Its folder within OPS_TEST_MODELS, or None if that is not set."""
    return Path(os.environ["OPS_TEST_MODELS"], name) if os.environ.get("OPS_TEST_MODELS") else None
