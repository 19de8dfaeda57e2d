#!/bin/sh
# Runs packages.py where it can run. Python cannot load a library that was built with a sanitizer.
case $CFLAGS in *-fsanitize*) echo "1..0 # SKIP the library has a sanitizer"; exit ;; esac
if [ -f .libs/libops-file.so ] && "${PYTHON:-python3}" -c 'import gguf, safetensors' 2> /dev/null; then
    exec "${PYTHON:-python3}" "${srcdir:-.}/t/file/packages.py"
fi
echo "1..0 # SKIP it needs a shared library, and the Python packages gguf and safetensors"
