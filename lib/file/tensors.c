/* The public calls that list tensors, and view them where they lie. */
#include "config.h"

#include "file/tensors.h"

#include "file/layout.h"

#include <stdlib.h>

int64_t ops_file_count(const ops_file *file)
{
    return file ? (int64_t)file->tensor_count : 0;
}

const char *ops_file_name(const ops_file *file, int64_t index)
{
    return index >= 0 && index < ops_file_count(file) ? file->tensors[index].name : NULL;
}

const char *ops_file_describe(const ops_file *file, int64_t index)
{
    return index >= 0 && index < ops_file_count(file) ? file->tensors[index].description : NULL;
}

int64_t ops_file_find(const ops_file *file, const char *name)
{
    const struct tensor *const stored = opsi_file_find_tensor(file, name);
    return stored ? stored - file->tensors : -1;
}

static ops_status view_of(const struct tensor *stored, ops_tensor *view)
{
    const struct stored_type *const type = &stored->type;
    const ops_dtype dtype = opsi_file_dtype(type->name);
    if (type->block_bytes == 0 || ops_bytes(dtype, type->block_length) != type->block_bytes)
        return fail(OPS_ERR_UNSUPPORTED, "libops lacks its type, %s", type->name);
    if (stored->rank > OPS_MAX_RANK)
        return fail(OPS_ERR_UNSUPPORTED, "it has %d axes, and libops takes %d", stored->rank, OPS_MAX_RANK);
    const char *const data = stored->size ? stored->part->mapping.bytes + stored->offset : NULL;
    *view = ops_dense(data, dtype, stored->rank, stored->shape);
    view->flags |= OPS_CONSTANT;
    return OPS_OK;
}

ops_status opsi_file_view(const ops_file *file, const char *name, struct tensor **stored, ops_tensor *view)
{
    TRY(not_null(file));
    TRY(not_null(name));
    *stored = opsi_file_find_tensor(file, name);
    if (!*stored)
        return within(file->parts[0]->path, fail(OPS_ERR_ARGUMENT, "it has no tensor " NAME, name));
    return about_tensor(*stored, view_of(*stored, view));
}

static ops_status align(struct tensor *stored, ops_tensor *view)
{
    enum { CACHE_LINE = 64 };
    const size_t size = (size_t)stored->size;
    if (!stored->aligned_copy) {
        if (posix_memalign(&stored->aligned_copy, CACHE_LINE, size) != 0)
            return fail(OPS_ERR_MEMORY, "it is misaligned, and there is no memory to copy its %zu bytes",
                        size);
        memcpy(stored->aligned_copy, view->data, size);
        opsi_file_release(&stored->part->mapping, (size_t)stored->offset, size);
    }
    view->data = stored->aligned_copy;
    return OPS_OK;
}

static ops_status aligned_view(ops_file *file, const char *name, ops_tensor *tensor)
{
    struct tensor *stored;
    ops_tensor view;
    TRY(not_null(tensor));
    TRY(opsi_file_view(file, name, &stored, &view));
    if (view.data && !is_aligned(stored))
        TRY(about_tensor(stored, align(stored, &view)));
    *tensor = view;
    return OPS_OK;
}

ops_status ops_file_tensor(ops_file *file, const char *name, ops_tensor *tensor)
{
    return within(__func__, aligned_view(file, name, tensor));
}
