# TAP for shell tests. They run in the build folder; $srcdir is the source tree.
srcdir=${srcdir:-.}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
tests=0

# check NAME COMMAND...: passes if the command does; otherwise shows what it printed.
check() {
    name=$1
    shift
    tests=$((tests + 1))
    if "$@" > "$scratch/log" 2>&1; then
        echo "ok $tests - $name"
    else
        echo "not ok $tests - $name"
        sed 's/^/# /' "$scratch/log"
    fi
}

skip() {
    tests=$((tests + 1))
    echo "ok $tests - $1 # SKIP $2"
}

plan() {
    echo "1..$tests"
}

# declared HEADER: the functions that it declares, sorted.
declared() {
    sed -n 's/^[a-z].*[ *]\(ops_[a-z_]*\)(.*/\1/p' "$srcdir/include/$1" | sort
}
