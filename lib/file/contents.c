/* Owns what an open file holds, keeps it within the limits, and finds names in it. */
#include "file/contents.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct kept {
    struct kept *next;
    uint64_t contents[];
};

void *opsi_file_keep(ops_file *file, uint64_t count, size_t size)
{
    enum { OVERHEAD = 32 }; /* the link, and what malloc adds */
    const size_t room = MAX_KEPT_BYTES - file->kept_bytes;
    if (room < OVERHEAD || count > (room - OVERHEAD) / size) {
        opsi_file_set_error("the file's names and lists pass the limit of %d MiB", MAX_KEPT_BYTES >> 20);
        return NULL;
    }
    const size_t bytes = (size_t)count * size;
    struct kept *const kept = calloc(1, sizeof *kept + bytes);
    if (!kept) {
        opsi_file_set_error("there is no memory for %zu bytes", bytes);
        return NULL;
    }
    kept->next = file->kept;
    file->kept = kept;
    file->kept_bytes += OVERHEAD + bytes;
    return kept->contents;
}

char *opsi_file_keep_text(ops_file *file, const char *text, size_t size)
{
    char *const copy = opsi_file_keep(file, size + 1, 1);
    return copy ? memcpy(copy, text, size) : NULL;
}

ops_status opsi_file_add_part(ops_file *file, const struct part **part, const char *path)
{
    if (file->part_count == MAX_PARTS)
        return fail(OPS_ERR_UNSUPPORTED, "the model passes the limit of %d files", MAX_PARTS);
    struct part *const added = opsi_file_keep(file, 1, sizeof *added);
    if (!added)
        return OPS_ERR_MEMORY;
    added->path = path;
    TRY(opsi_file_map(&added->mapping, path));
    *part = file->parts[file->part_count++] = added;
    return OPS_OK;
}

ops_status opsi_file_reserve_tensors(ops_file *file, uint64_t count)
{
    if (count > MAX_TENSORS - file->tensor_count)
        return fail(OPS_ERR_UNSUPPORTED, "its %" PRIu64 " tensors take the model past the limit of %d", count,
                    MAX_TENSORS);
    if (count == 0)
        return OPS_OK;
    struct tensor *const tensors =
        realloc(file->tensors, (file->tensor_count + (size_t)count) * sizeof *tensors);
    if (!tensors)
        return fail(OPS_ERR_MEMORY, "there is no memory to list %" PRIu64 " tensors", count);
    file->tensors = tensors;
    return OPS_OK;
}

ops_status opsi_file_reserve_keys(ops_file *file, uint64_t count)
{
    if (count > MAX_KEYS)
        return fail(OPS_ERR_UNSUPPORTED, "its %" PRIu64 " keys pass the limit of %d", count, MAX_KEYS);
    file->keys = opsi_file_keep(file, count, sizeof *file->keys);
    return file->keys ? OPS_OK : OPS_ERR_MEMORY;
}

void ops_file_close(ops_file *file)
{
    if (!file)
        return;
    for (size_t i = 0; i < file->tensor_count; i++)
        free(file->tensors[i].aligned_copy);
    free(file->tensors);
    for (size_t i = 0; i < file->part_count; i++)
        opsi_file_unmap(&file->parts[i]->mapping);
    for (struct kept *kept = file->kept, *next; kept; kept = next) {
        next = kept->next;
        free(kept);
    }
    free(file);
}

static int by_name(const void *first, const void *second)
{
    const struct entry *const a = first, *const b = second;
    return strcmp(a->name, b->name);
}

static ops_status sort(struct entry *entries, size_t count, const char *what)
{
    qsort(entries, count, sizeof *entries, by_name);
    for (size_t i = 1; i < count; i++)
        if (by_name(&entries[i - 1], &entries[i]) == 0)
            return bad_file("it has two %s named " NAME, what, entries[i].name);
    return OPS_OK;
}

ops_status opsi_file_sort_names(ops_file *file)
{
    file->sorted_tensors = opsi_file_keep(file, file->tensor_count + file->key_count, sizeof(struct entry));
    if (!file->sorted_tensors)
        return OPS_ERR_MEMORY;
    file->sorted_keys = file->sorted_tensors + file->tensor_count;
    for (size_t i = 0; i < file->tensor_count; i++)
        file->sorted_tensors[i] = (struct entry){file->tensors[i].name, i};
    for (size_t i = 0; i < file->key_count; i++)
        file->sorted_keys[i] = (struct entry){file->keys[i].name, i};
    TRY(sort(file->sorted_tensors, file->tensor_count, "tensors"));
    return sort(file->sorted_keys, file->key_count, "keys");
}

static const struct entry *find(const struct entry *entries, size_t count, const char *name)
{
    return name ? bsearch(&(struct entry){.name = name}, entries, count, sizeof *entries, by_name) : NULL;
}

struct tensor *opsi_file_find_tensor(const ops_file *file, const char *name)
{
    const struct entry *const entry = file ? find(file->sorted_tensors, file->tensor_count, name) : NULL;
    return entry ? &file->tensors[entry->position] : NULL;
}

const struct key *opsi_file_find_key(const ops_file *file, const char *name)
{
    const struct entry *const entry = file ? find(file->sorted_keys, file->key_count, name) : NULL;
    return entry ? &file->keys[entry->position] : NULL;
}
