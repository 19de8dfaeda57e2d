#!/bin/sh
# Runs text.py where it can run.
if [ -x t/text_driver ] && "${PYTHON:-python3}" -c 'import numpy' 2> /dev/null; then
    exec "${PYTHON:-python3}" -B "${srcdir:-.}/t/text.py" t/text_driver
fi
echo "1..0 # SKIP it needs NumPy, cJSON, PCRE2 and utf8proc"
