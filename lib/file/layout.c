/* Sizes and places of tensors. After these checks, no tensor reaches outside its file. */
#include "file/layout.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

ops_dtype opsi_file_dtype(const char *name)
{
    enum { HIGHEST_DTYPE = 255 };
    for (int dtype = 1; dtype <= HIGHEST_DTYPE; dtype++)
        if (strcmp(ops_dtype_name((ops_dtype)dtype), name) == 0)
            return (ops_dtype)dtype;
    return (ops_dtype)0;
}

static const char *describe(ops_file *file, const char *type, int rank, const uint64_t *sizes)
{
    char text[sizeof(struct stored_type) + MAX_AXES * sizeof ", 18446744073709551615"];
    char *end = text + sprintf(text, "%s [", type);
    for (int axis = 0; axis < rank; axis++)
        end += sprintf(end, "%s%" PRIu64, axis ? ", " : "", sizes[axis]);
    *end++ = ']';
    return opsi_file_keep_text(file, text, (size_t)(end - text));
}

ops_status opsi_file_set_shape(ops_file *file, struct tensor *tensor, int rank, const uint64_t *sizes)
{
    const struct stored_type *const type = &tensor->type;
    int64_t *const shape = opsi_file_keep(file, (uint64_t)rank, sizeof *shape);
    tensor->description = describe(file, type->name, rank, sizes);
    if (!shape || !tensor->description)
        return OPS_ERR_MEMORY;
    tensor->rank = rank;
    tensor->shape = shape;

    /* An empty tensor has strides too, so its other sizes must not overflow either. */
    int64_t elements = 1, bytes;
    bool empty = false, overflows = false;
    for (int axis = 0; axis < rank; axis++) {
        shape[axis] = (int64_t)sizes[axis];
        empty |= sizes[axis] == 0;
        overflows |= sizes[axis] != 0 && __builtin_mul_overflow(elements, sizes[axis], &elements);
    }
    if (overflows || __builtin_mul_overflow(elements / type->block_length, type->block_bytes, &bytes))
        return bad_file("the size of %s overflows", tensor->description);
    if ((rank ? shape[rank - 1] : 1) % type->block_length != 0)
        return bad_file("a row of %s is not whole blocks of %d", tensor->description, type->block_length);
    tensor->size = empty ? 0 : (uint64_t)bytes;
    return OPS_OK;
}

static ops_status place(struct tensor *tensor, uint64_t data_start)
{
    const size_t file_size = tensor->part->mapping.size;
    uint64_t start, end;
    if (__builtin_add_overflow(tensor->offset, data_start, &start) ||
        __builtin_add_overflow(start, tensor->size, &end))
        return bad_file("its offset, %" PRIu64 ", overflows", tensor->offset);
    if (end > file_size)
        return bad_file("it ends at byte %" PRIu64 ", but the file has %zu: the file is truncated or damaged",
                        end, file_size);
    tensor->offset = start;
    return OPS_OK;
}

struct extent {
    uint64_t start, end;
    const char *name;
};

static int by_start(const void *first, const void *second)
{
    const struct extent *const a = first, *const b = second;
    return (a->start > b->start) - (a->start < b->start);
}

static ops_status check_apart(const struct tensor *tensors, size_t count)
{
    struct extent *const extents = malloc(count * sizeof *extents);
    if (!extents)
        return fail(OPS_ERR_MEMORY, "there is no memory to sort %zu tensors", count);
    size_t used = 0;
    for (const struct tensor *tensor = tensors; tensor < tensors + count; tensor++)
        if (tensor->size != 0)
            extents[used++] = (struct extent){tensor->offset, tensor->offset + tensor->size, tensor->name};
    qsort(extents, used, sizeof *extents, by_start);
    ops_status status = OPS_OK;
    for (size_t i = 1; i < used && status == OPS_OK; i++)
        if (extents[i].start < extents[i - 1].end)
            status = bad_file("tensors " NAME " and " NAME " overlap", extents[i - 1].name, extents[i].name);
    free(extents);
    return status;
}

ops_status opsi_file_place_tensors(ops_file *file, size_t first, uint64_t data_start)
{
    const size_t count = file->tensor_count - first;
    for (size_t i = first; i < file->tensor_count; i++)
        TRY(about("tensor", file->tensors[i].name, place(&file->tensors[i], data_start)));
    return count ? check_apart(&file->tensors[first], count) : OPS_OK;
}
