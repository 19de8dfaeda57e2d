/* The values and functions of ops_file.h that built programs depend on. None of these may ever change. */
#include "kit/tap.h"

#include <ops_file.h>

#define PIN(function, result, ...) \
    CHECK(_Generic(&(function), result(*)(__VA_ARGS__) : true, default : false))

static void kinds_keep_their_values(void)
{
    CHECK(OPS_VALUE_NONE == 0 && OPS_VALUE_INTEGER == 1 && OPS_VALUE_REAL == 2);
    CHECK(OPS_VALUE_STRING == 3 && OPS_VALUE_NESTED == 4);
}

static void functions_keep_their_types(void)
{
    typedef const ops_file *file;
    typedef const char *text;
    PIN(ops_file_open, ops_status, ops_file **, text);
    PIN(ops_file_close, void, ops_file *);
    PIN(ops_file_count, int64_t, file);
    PIN(ops_file_name, text, file, int64_t);
    PIN(ops_file_find, int64_t, file, text);
    PIN(ops_file_describe, text, file, int64_t);
    PIN(ops_file_tensor, ops_status, ops_file *, text, ops_tensor *);
    PIN(ops_file_load, ops_status, const ops_context *, ops_tensor *, void **, ops_file *, text, unsigned);
    PIN(ops_file_key_count, int64_t, file);
    PIN(ops_file_key, text, file, int64_t);
    PIN(ops_file_kind, ops_value_kind, file, text);
    PIN(ops_file_length, int64_t, file, text);
    PIN(ops_file_integer, ops_status, file, text, int64_t, int64_t *);
    PIN(ops_file_real, ops_status, file, text, int64_t, double *);
    PIN(ops_file_string, ops_status, file, text, int64_t, text *, size_t *);
}

int main(void)
{
    RUN(kinds_keep_their_values);
    RUN(functions_keep_their_types);
    return finish_tests();
}
