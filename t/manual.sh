#!/bin/sh
# The manual covers the headers, and its examples, the README's and the demo do what they say.
. "${srcdir:-.}/t/support/tap.sh"

# block PAGE SECTION N: the Nth code block of a section, as plain text.
block() {
    awk -v section=".SH $2" -v wanted="$3" '/^\.SH/ { inside = $0 == section } /^\.EE/ { open = 0 }
        inside && open && count == wanted { print } inside && /^\.EX/ { open = 1; count++ }' "$1" |
        sed -e 's/\\-/-/g' -e "s/\\\\(aq/'/g" -e 's/\\e/\\/g'
}

# prints TEXT [LIBRARY]: the example runs among the samples of model files.
prints() {
    ./libtool --silent --tag=CC --mode=link ${CC:-cc} $CFLAGS $LDFLAGS -std=c99 -Wall -Wextra -Werror \
        -I"$srcdir/include" -no-install -o "$scratch/example" "$scratch/example.c" $2 libops.la -lm &&
        (cd "$srcdir/t/file/samples" && "$scratch/example") > "$scratch/printed" && echo "$1" | diff - "$scratch/printed"
}

can_compile() {
    case ${1##*/} in
    ops_from_dlpack.3) grep -q '^#define HAVE_DLPACK' config.h ;;
    ops_file_*) grep -q '^#define HAVE_OPS_FILE' config.h ;;
    esac
}

page_example() {
    block "$1" EXAMPLE 1 > "$scratch/example.c" &&
        prints "$(block "$1" EXAMPLE 2)" "$(grep -q ops_file.h "$scratch/example.c" && echo libops-file.la)"
}

readme_example() {
    sed -n '/^```c$/,/^```$/{/```/!p;}' "$srcdir/README.md" > "$scratch/example.c" &&
        prints "$(sed -n 's|.*/\* prints \(.*\) \*/$|\1|p' "$scratch/example.c")"
}

every_function_is_named() {
    { declared ops.h; declared ops_file.h; echo ops_from_dlpack; } | sort > "$scratch/declared"
    cat "$srcdir"/man/*.3 | sed -n '/^\.SH NAME/,/^\\-/{/^ops_/p;}' | tr -s ', ' '\n\n' | sort |
        diff "$scratch/declared" -
}

# A prototype that differs from the header's is a conflicting declaration.
synopses_match_the_header() {
    for page in "$srcdir"/man/*.3; do can_compile "$page" && block "$page" SYNOPSIS 1; done > "$scratch/synopses.c"
    ${CC:-cc} -I"$srcdir/include" -c -o "$scratch/synopses.o" "$scratch/synopses.c"
}

check "every function has a page" every_function_is_named
check "the synopses match the header" synopses_match_the_header
for page in "$srcdir"/man/*.[37]; do
    if can_compile "$page"; then
        check "the example in ${page##*/}" page_example "$page"
    else
        skip "the example in ${page##*/}" "this build lacks its header"
    fi
done
check "the example in the README" readme_example
check "the demo agrees with the oracle and the training script" examples/digits/digits
if command -v mandoc > /dev/null; then
    check "mandoc finds no fault" mandoc -Tlint "$srcdir"/man/*.[137]
else
    skip "mandoc finds no fault" "mandoc is not installed"
fi
plan
