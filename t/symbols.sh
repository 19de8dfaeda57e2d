#!/bin/sh
# What the libraries show to a linker.
. "${srcdir:-.}/t/support/tap.sh"

# exports_are_the_header LIBRARY HEADER
exports_are_the_header() {
    declared "$2" > "$scratch/declared"
    nm -D --defined-only ".libs/$1.so" | awk '$2 != "A" && !/@OPS_PRIVATE$/ { sub(/@.*/, "", $3); print $3 }' |
        sort | diff "$scratch/declared" -
}

# A built program asks for each function by its version. t/abi.c names the 38 of the first.
exports_keep_their_version() {
    objdump -T .libs/libops.so | grep ' ops_' > "$scratch/exports" && ! grep -v ' OPS_[0-9]' "$scratch/exports" &&
        [ "$(grep -c ' OPS_0\.1 ' "$scratch/exports")" = 38 ] &&
        objdump -p .libs/libops.so | grep 'SONAME *libops\.so\.0$'
}

file_exports_keep_their_version() {
    [ "$(objdump -T .libs/libops-file.so | grep -c ' OPS_FILE_0\.1  *ops_')" = 15 ] &&
        objdump -p .libs/libops-file.so | grep 'SONAME *libops-file\.so\.0$'
}

# is_pinned HEADER TEST
is_pinned() {
    for name in $(declared "$1") $(sed -n 's/^.* \(OPS_[A-Z0-9_]*\) = [0-9].*/\1/p' "$srcdir/include/$1"); do
        grep -qw "$name" "$srcdir/$2" || echo "$2 lacks $name"
    done | { ! grep .; }
}

# aligned_alloc is the one allocator, and t/memory.c counts its calls.
never_exits_or_allocates_unseen() {
    nm -D --undefined-only .libs/libops.so > "$scratch/imports" && grep -q aligned_alloc "$scratch/imports" &&
        ! grep -E ' (abort|_?exit|__assert_fail|printf|puts|[cm]alloc|realloc|posix_memalign|strdup|mmap)(@|$)' \
            "$scratch/imports"
}

needs_only_the_c_library() {
    vendor=libc
    grep -q '^#define OPENBLAS_LINKED' config.h && vendor=libopenblas
    objdump -p .libs/libops.so | grep NEEDED > "$scratch/needed" &&
        ! grep -E -v " (libc|libm|libdl|libpthread|lib[a-z]*san|$vendor)\.so| ld-" "$scratch/needed"
}

# Names that start with two underscores are the compiler's.
static_symbols_have_a_prefix() {
    nm -g --defined-only .libs/libops*.a | awk 'NF == 3 { print $3 }' > "$scratch/symbols" &&
        grep -q '^opsi_' "$scratch/symbols" && ! grep -E -v '^(ops_|opsi_|__)' "$scratch/symbols"
}

check "t/abi.c pins every function and constant" is_pinned ops.h t/abi.c
check "t/file/abi.c pins those of ops-file" is_pinned ops_file.h t/file/abi.c
if [ -f .libs/libops.so ]; then
    check "the shared library exports the header's functions and nothing else" exports_are_the_header libops ops.h
    check "every export has a version, and keeps it" exports_keep_their_version
    check "the library has no way to exit, or to allocate unseen" never_exits_or_allocates_unseen
    check "the shared library needs only the C library" needs_only_the_c_library
else
    skip "the shared library" "it was not built"
fi
if [ -f .libs/libops-file.so ]; then
    check "ops-file exports its header's functions and nothing else" exports_are_the_header libops-file ops_file.h
    check "ops-file's exports keep their version" file_exports_keep_their_version
else
    skip "the shared ops-file" "it was not built"
fi
if [ -f .libs/libops.a ]; then
    check "the static libraries' symbols have a prefix" static_symbols_have_a_prefix
else
    skip "the static library" "it was not built"
fi
plan
