#!/bin/sh
# Runs text_peer.py where it can run.
if [ -x t/text_driver ] && "${PYTHON:-python3}" -c 'import numpy, tokenizers' 2> /dev/null; then
    exec "${PYTHON:-python3}" -B "${srcdir:-.}/t/text_peer.py" t/text_driver
fi
echo "1..0 # SKIP it needs NumPy, the tokenizers package, cJSON, PCRE2 and utf8proc"
