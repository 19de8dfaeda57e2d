#!/bin/sh
. "${srcdir:-.}/t/support/python.sh"
python_test examples/llm/llm "numpy"
