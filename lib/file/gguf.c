/* Reads a GGUF model: one file, or the parts NAME-00001-of-00003.gguf and so on. */
#include "file/gguf.h"

#include "file/format.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { DEFAULT_ALIGNMENT = 32 };

struct suffix {
    char text[64];
};

/* Keys count parts from 0, and names from 1. */
static struct suffix suffix_of(int64_t number, int64_t count)
{
    struct suffix suffix;
    snprintf(suffix.text, sizeof suffix.text, "-%05" PRId64 "-of-%05" PRId64 ".gguf", number + 1, count);
    return suffix;
}

static ops_status read_later_part(ops_file *file, const char *path, int64_t number,
                                  const struct gguf_layout *first)
{
    const struct part *part;
    /* Writers state the alignment in the first part alone. */
    struct gguf_layout layout = {.alignment = first->alignment};
    TRY(opsi_file_add_part(file, &part, path));
    TRY(opsi_file_expect_format(&part->mapping, FORMAT_GGUF));
    TRY(opsi_file_read_gguf_part(file, part, &layout));
    if (layout.part_number != number || layout.part_count != first->part_count)
        return bad_file("its split.no and split.count are %" PRId64 " and %" PRId64 ", not %" PRId64
                        " and %" PRId64,
                        layout.part_number, layout.part_count, number, first->part_count);
    return OPS_OK;
}

static ops_status read_later_parts(ops_file *file, const struct gguf_layout *first)
{
    const int64_t count = first->part_count;
    if (count > MAX_PARTS)
        return fail(OPS_ERR_UNSUPPORTED, "its %" PRId64 " parts pass the limit of %d", count, MAX_PARTS);
    const struct suffix suffix = suffix_of(0, count);
    if (first->part_number != 0)
        return bad_file("it is a later part of a split model; open the one that ends in %s", suffix.text);
    const char *const first_path = file->parts[0]->path;
    const size_t length = strlen(first_path), suffix_length = strlen(suffix.text);
    if (length < suffix_length || strcmp(first_path + length - suffix_length, suffix.text) != 0)
        return bad_file("it is the first part of a split model; to find the others, its name must end in %s",
                        suffix.text);
    for (int64_t number = 1; number < count; number++) {
        char *const path = opsi_file_keep_text(file, first_path, length);
        if (!path)
            return OPS_ERR_MEMORY;
        memcpy(path + length - suffix_length, suffix_of(number, count).text, suffix_length + 1);
        TRY(within(base_name(path), read_later_part(file, path, number, first)));
    }
    if (first->model_tensor_count >= 0 && first->model_tensor_count != (int64_t)file->tensor_count)
        return bad_file("its parts have %zu tensors, but split.tensors.count is %" PRId64, file->tensor_count,
                        first->model_tensor_count);
    return OPS_OK;
}

ops_status opsi_file_read_gguf(ops_file *file)
{
    struct gguf_layout layout = {.alignment = DEFAULT_ALIGNMENT, .model_tensor_count = -1};
    TRY(opsi_file_read_gguf_part(file, file->parts[0], &layout));
    if (layout.part_count > 1)
        TRY(read_later_parts(file, &layout));
    return opsi_file_sort_names(file);
}
