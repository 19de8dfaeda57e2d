/* Contract: a stored tensor as libops sees it. */
#ifndef OPS_FILE_TENSORS_H
#define OPS_FILE_TENSORS_H

#include "file/contents.h"

/* Finds a tensor that libops can hold. The view is of the mapping, and may be misaligned. */
ops_status opsi_file_view(const ops_file *file, const char *name, struct tensor **stored, ops_tensor *view);

/* Whatever alignment a type needs is a power of two that divides the size of its blocks. */
static inline bool is_aligned(const struct tensor *stored)
{
    const unsigned bytes = stored->type.block_bytes;
    return stored->offset % (bytes & -bytes) == 0;
}

static inline ops_status about_tensor(const struct tensor *stored, ops_status status)
{
    return within(stored->part->path, about("tensor", stored->name, status));
}

#endif
