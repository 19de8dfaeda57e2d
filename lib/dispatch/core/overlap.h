/* Whether views share memory. Where that cannot be decided cheaply, they are taken not to. */
#ifndef OPS_DISPATCH_CORE_OVERLAP_H
#define OPS_DISPATCH_CORE_OVERLAP_H

#include "dispatch/core/argument.h"

ops_status opsi_check_distinct_elements(const struct argument *out);
ops_status opsi_check_interleaved(const struct argument *out, const struct argument *other);

/* No two of the output's elements may be one. */
HOT_PATH ops_status check_distinct_elements(const struct argument *out)
{
    const ops_tensor *const t = out->tensor;
    const bool row_major = t->rank == 2 && t->stride[1] == 1 && t->stride[0] >= t->shape[1];
    return row_major ? OPS_OK : opsi_check_distinct_elements(out);
}

/* The two may share no byte. An argument with no tensor stands for all the bytes that it spans. */
static inline ops_status check_apart(const struct argument *out, const struct argument *other)
{
    return out->end <= other->begin || other->end <= out->begin ? OPS_OK : opsi_check_interleaved(out, other);
}

/* The same, but an input that broadcasts to out may also be out, element for element. */
ops_status opsi_check_apart_or_same(const struct argument *out, const struct argument *input);

#endif
