#!/bin/sh
# What the libraries show to a linker.
. "${srcdir:-.}/t/support/tap.sh"

exports_are_the_header() {
    declared > "$scratch/declared"
    nm -D --defined-only .libs/libops.so | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort |
        diff "$scratch/declared" -
}

exports_have_a_version() {
    objdump -T .libs/libops.so | grep ' ops_' > "$scratch/exports" && ! grep -v ' OPS_[0-9]' "$scratch/exports"
}

needs_only_the_c_library() {
    vendor=libc
    grep -q '^#define OPENBLAS_LINKED' config.h && vendor=libopenblas
    objdump -p .libs/libops.so | grep NEEDED > "$scratch/needed" &&
        ! grep -E -v " (libc|libm|libdl|libpthread|lib[a-z]*san|$vendor)\.so| ld-" "$scratch/needed"
}

# Names that start with two underscores are the compiler's.
static_symbols_have_a_prefix() {
    nm -g --defined-only .libs/libops.a | awk 'NF == 3 { print $3 }' > "$scratch/symbols" &&
        grep -q '^opsi_' "$scratch/symbols" && ! grep -E -v '^(ops_|opsi_|__)' "$scratch/symbols"
}

if [ -f .libs/libops.so ]; then
    check "the shared library exports the header's functions and nothing else" exports_are_the_header
    check "every export has a version" exports_have_a_version
    check "the shared library needs only the C library" needs_only_the_c_library
else
    skip "the shared library" "it was not built"
fi
if [ -f .libs/libops.a ]; then
    check "the static library's symbols have a prefix" static_symbols_have_a_prefix
else
    skip "the static library" "it was not built"
fi
plan
