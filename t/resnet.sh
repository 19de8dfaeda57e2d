#!/bin/sh
# Runs resnet.py where it can run.
if [ -x examples/resnet/resnet ] && "${PYTHON:-python3}" -c 'import numpy' 2> /dev/null; then
    exec "${PYTHON:-python3}" -B "${srcdir:-.}/t/resnet.py" examples/resnet/resnet
fi
echo "1..0 # SKIP it needs NumPy, cJSON, libexif and stb"
