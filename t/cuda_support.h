/* What the CUDA tests share. */
#ifndef OPS_TEST_CUDA_SUPPORT_H
#define OPS_TEST_CUDA_SUPPORT_H

#include "support/array.h"

#include <stdlib.h>
#include <string.h>

#define CHECK_CUDA(call) passed((call) == 0 || FAIL("%s failed", #call))
#define CHECK_PATH(wanted) \
    passed(strstr(ops_last_path(), wanted) || FAIL("ran on %s, not on %s", ops_last_path(), wanted))

/* Narrows the targets to those whose names have this text, unless the user has picked among the GPU's. */
static inline void select_targets(const char *text)
{
    const char *const chosen = getenv("OPS_TEST_TARGET");
    if (!chosen || !strstr(chosen, text))
        setenv("OPS_TEST_TARGET", text, 1);
}

static inline ops_tensor device_matrix(const struct target *target, ops_dtype dtype, int64_t rows,
                                       int64_t columns)
{
    void *memory = NULL;
    must(ops_alloc(target->ctx.handle, &memory, (size_t)(rows * columns) * dtype_bytes(dtype)));
    return ops_matrix(memory, dtype, rows, columns);
}

#endif
