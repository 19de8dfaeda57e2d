#!/bin/sh
. "${srcdir:-.}/t/support/python.sh"
python_test examples/embed/embed "onnxruntime tokenizers"
