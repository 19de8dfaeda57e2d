# python_test PROGRAM MODULES: runs the Python test of the calling script's name on a program, where it can run.
python_test() {
    if [ ! -x "$1" ]; then
        echo "1..0 # SKIP $1 was not built; configure says what it needs"
    elif ! "${PYTHON:-python3}" -c "import importlib.util as u; assert all(map(u.find_spec, '$2'.split()))" 2> /dev/null; then
        echo "1..0 # SKIP it needs these Python packages: $2"
    else
        exec "${PYTHON:-python3}" -B "${0%.sh}.py" "$1"
    fi
}
