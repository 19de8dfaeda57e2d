/* Contract: what an open file holds, whatever its format. Readers add to it, and the public calls look in it.
 */
#ifndef OPS_FILE_CONTENTS_H
#define OPS_FILE_CONTENTS_H

#include "file/failure.h"
#include "file/mapping.h"
#include "ops_file.h"

#include <stdbool.h>
#include <string.h>

/* These bound the memory and time that any file can cost. ops_file_open(3) states them. */
enum {
    MAX_PARTS = 1 << 10,
    MAX_TENSORS = 1 << 18,
    MAX_KEYS = 1 << 16,
    MAX_AXES = 16,
    MAX_KEPT_BYTES = 64 << 20,
    MAX_GGUF_HEADER_BYTES = 128 << 20,
    MAX_JSON_BYTES = 32 << 20,
    MAX_JSON_VALUES = 1 << 20
};

/* One of a model's files. */
struct part {
    const char *path;
    struct mapping mapping;
};

struct stored_type {
    char name[12]; /* as ops_dtype_name would have it */
    uint16_t block_length;
    uint16_t block_bytes; /* 0 if it is not known */
};

struct tensor {
    const char *name, *description;
    struct stored_type type;
    int rank;
    const int64_t *shape; /* outermost first */
    const struct part *part;
    uint64_t offset, size; /* in bytes, from the start of the part */
    void *aligned_copy;
};

/* Values are held as GGUF stores them: numbers are little-endian, and a string follows its length. */
enum { STRING_LENGTH_BYTES = 8 };

struct value_type {
    ops_value_kind kind;
    uint8_t bytes; /* of a number; the least of a string or a list */
    bool is_signed;
};

struct key {
    const char *name;
    struct value_type type;
    int64_t length;
    const char *values;
    const uint32_t *string_offsets; /* from values, to each string's length */
};

struct entry {
    const char *name;
    size_t position;
};

struct ops_file {
    struct part *parts[MAX_PARTS]; /* the first is the one that was opened */
    struct tensor *tensors;
    struct key *keys;
    size_t part_count, tensor_count, key_count;
    struct entry *sorted_tensors, *sorted_keys;
    struct kept *kept;
    size_t kept_bytes;
};

static inline uint64_t little_endian(const char *bytes, int count)
{
    uint64_t value = 0;
    while (count-- > 0)
        value = value << 8 | (uint8_t)bytes[count];
    return value;
}

static inline const char *base_name(const char *path)
{
    const char *const slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* ---- For readers ---- */

/* Zeroed memory that lasts until the file is closed. NULL means OPS_ERR_MEMORY, with the cause recorded. */
void *opsi_file_keep(ops_file *file, uint64_t count, size_t size);
char *opsi_file_keep_text(ops_file *file, const char *text, size_t size);

/* The path must last as long. */
ops_status opsi_file_add_part(ops_file *file, const struct part **part, const char *path);

/* Makes room for this many more tensors, or for all keys. */
ops_status opsi_file_reserve_tensors(ops_file *file, uint64_t count);
ops_status opsi_file_reserve_keys(ops_file *file, uint64_t count);

/* Refuses a name that occurs twice. Finding needs this. */
ops_status opsi_file_sort_names(ops_file *file);

/* ---- For the public calls. Any argument may be NULL. ---- */

struct tensor *opsi_file_find_tensor(const ops_file *file, const char *name);
const struct key *opsi_file_find_key(const ops_file *file, const char *name);

#endif
