#!/bin/sh
. "${srcdir:-.}/t/support/python.sh"
python_test t/text_driver "numpy"
