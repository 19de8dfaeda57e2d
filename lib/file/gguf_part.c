/* Reads one GGUF file: two counts, the keys, the list of tensors, padding, and the tensors' data. */
#include "file/gguf.h"
#include "file/layout.h"
#include "file/metadata.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The gaps are types that GGUF has withdrawn. */
static const struct stored_type tensor_types[] = {
    [0] = {"f32", 1, 4},         [1] = {"f16", 1, 2},         [2] = {"q4_0", 32, 18},
    [3] = {"q4_1", 32, 20},      [6] = {"q5_0", 32, 22},      [7] = {"q5_1", 32, 24},
    [8] = {"q8_0", 32, 34},      [9] = {"q8_1", 32, 36},      [10] = {"q2_k", 256, 84},
    [11] = {"q3_k", 256, 110},   [12] = {"q4_k", 256, 144},   [13] = {"q5_k", 256, 176},
    [14] = {"q6_k", 256, 210},   [15] = {"q8_k", 256, 292},   [16] = {"iq2_xxs", 256, 66},
    [17] = {"iq2_xs", 256, 74},  [18] = {"iq3_xxs", 256, 98}, [19] = {"iq1_s", 256, 50},
    [20] = {"iq4_nl", 32, 18},   [21] = {"iq3_s", 256, 110},  [22] = {"iq2_s", 256, 82},
    [23] = {"iq4_xs", 256, 136}, [24] = {"i8", 1, 1},         [25] = {"i16", 1, 2},
    [26] = {"i32", 1, 4},        [27] = {"i64", 1, 8},        [28] = {"f64", 1, 8},
    [29] = {"iq1_m", 256, 56},   [30] = {"bf16", 1, 2},       [34] = {"tq1_0", 256, 54},
    [35] = {"tq2_0", 256, 66},   [39] = {"mxfp4", 32, 17},    [40] = {"nvfp4", 64, 36},
    [41] = {"q1_0", 128, 18},
};

static const struct value_type value_types[] = {
    [0] = {OPS_VALUE_INTEGER, 1, false},  /* u8 */
    [1] = {OPS_VALUE_INTEGER, 1, true},   /* i8 */
    [2] = {OPS_VALUE_INTEGER, 2, false},  /* u16 */
    [3] = {OPS_VALUE_INTEGER, 2, true},   /* i16 */
    [4] = {OPS_VALUE_INTEGER, 4, false},  /* u32 */
    [5] = {OPS_VALUE_INTEGER, 4, true},   /* i32 */
    [6] = {OPS_VALUE_REAL, 4, true},      /* f32 */
    [7] = {OPS_VALUE_INTEGER, 1, false},  /* bool */
    [8] = {OPS_VALUE_STRING, 8, false},   /* string */
    [9] = {OPS_VALUE_NESTED, 12, false},  /* array */
    [10] = {OPS_VALUE_INTEGER, 8, false}, /* u64 */
    [11] = {OPS_VALUE_INTEGER, 8, true},  /* i64 */
    [12] = {OPS_VALUE_REAL, 8, true},     /* f64 */
};

struct reader {
    ops_file *file;
    const struct part *part;
    size_t position;
};

static const char *here(const struct reader *reader)
{
    return reader->part->mapping.bytes + reader->position;
}

/* Every count in the file passes through this before it is believed. */
static ops_status expect(const struct reader *reader, uint64_t count, size_t size)
{
    const size_t file_size = reader->part->mapping.size;
    uint64_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > file_size - reader->position)
        return bad_file("the header at byte %zu needs more than the file's %zu bytes: the file is truncated "
                        "or damaged",
                        reader->position, file_size);
    if (bytes > MAX_GGUF_HEADER_BYTES - reader->position)
        return fail(OPS_ERR_UNSUPPORTED, "the header passes the limit of %d MiB",
                    MAX_GGUF_HEADER_BYTES >> 20);
    return OPS_OK;
}

static ops_status skip(struct reader *reader, uint64_t count, size_t size)
{
    TRY(expect(reader, count, size));
    reader->position += (size_t)count * size;
    return OPS_OK;
}

static ops_status read_number(struct reader *reader, uint64_t *value, int bytes)
{
    TRY(skip(reader, 1, (size_t)bytes));
    *value = little_endian(here(reader) - bytes, bytes);
    return OPS_OK;
}

static ops_status skip_string(struct reader *reader, uint64_t *size)
{
    TRY(read_number(reader, size, STRING_LENGTH_BYTES));
    return skip(reader, *size, 1);
}

static ops_status read_name(struct reader *reader, const char **name)
{
    uint64_t size;
    TRY(skip_string(reader, &size));
    const char *const text = here(reader) - size;
    if (memchr(text, 0, (size_t)size))
        return bad_file("the name before byte %zu has a zero in it: the file is damaged", reader->position);
    *name = opsi_file_keep_text(reader->file, text, (size_t)size);
    return *name ? OPS_OK : OPS_ERR_MEMORY;
}

/* ---- Keys ---- */

static ops_status read_value_type(struct reader *reader, struct value_type *type)
{
    uint64_t code;
    TRY(read_number(reader, &code, 4));
    if (code >= sizeof value_types / sizeof *value_types)
        return bad_file("GGUF has no value type %" PRIu64, code);
    *type = value_types[code];
    return OPS_OK;
}

static ops_status read_list_start(struct reader *reader, struct value_type *type, uint64_t *length)
{
    TRY(read_value_type(reader, type));
    TRY(read_number(reader, length, 8));
    return expect(reader, *length, type->bytes);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static ops_status skip_values(struct reader *reader, struct value_type type, uint64_t count, int depth)
{
    if (type.kind == OPS_VALUE_INTEGER || type.kind == OPS_VALUE_REAL)
        return skip(reader, count, type.bytes);
    if (depth == MAX_NESTING && type.kind == OPS_VALUE_NESTED)
        return fail(OPS_ERR_UNSUPPORTED, "its lists pass the limit of %d levels", MAX_NESTING);
    for (uint64_t i = 0, length; i < count; i++) {
        if (type.kind == OPS_VALUE_STRING) {
            TRY(skip_string(reader, &length));
        } else {
            struct value_type inner;
            TRY(read_list_start(reader, &inner, &length));
            TRY(skip_values(reader, inner, length, depth + 1));
        }
    }
    return OPS_OK;
}

static ops_status read_strings(struct reader *reader, struct key *key)
{
    uint32_t *const offsets = opsi_file_keep(reader->file, (uint64_t)key->length, sizeof *offsets);
    if (!offsets)
        return OPS_ERR_MEMORY;
    key->string_offsets = offsets;
    for (int64_t i = 0; i < key->length; i++) {
        uint64_t size;
        offsets[i] = (uint32_t)(here(reader) - key->values);
        TRY(skip_string(reader, &size));
    }
    return OPS_OK;
}

static ops_status read_values(struct reader *reader, struct key *key)
{
    uint64_t length = 1;
    TRY(read_value_type(reader, &key->type));
    if (key->type.kind == OPS_VALUE_NESTED)
        TRY(read_list_start(reader, &key->type, &length));
    key->length = (int64_t)length;
    key->values = here(reader);
    return key->type.kind == OPS_VALUE_STRING ? read_strings(reader, key)
                                              : skip_values(reader, key->type, length, 1);
}

static ops_status note_layout(struct gguf_layout *layout, const struct key *key)
{
    if (strcmp(key->name, "split.no") == 0)
        return opsi_file_integer_of(key, 0, &layout->part_number);
    if (strcmp(key->name, "split.count") == 0)
        return opsi_file_integer_of(key, 0, &layout->part_count);
    if (strcmp(key->name, "split.tensors.count") == 0)
        return opsi_file_integer_of(key, 0, &layout->model_tensor_count);
    if (strcmp(key->name, "general.alignment") == 0)
        return opsi_file_integer_of(key, 0, &layout->alignment);
    return OPS_OK;
}

static ops_status read_keys(struct reader *reader, uint64_t count, struct gguf_layout *layout)
{
    enum { LEAST_KEY_BYTES = 13 };
    ops_file *const file = reader->file;
    const bool is_first = reader->part == file->parts[0];
    TRY(expect(reader, count, LEAST_KEY_BYTES));
    if (is_first)
        TRY(opsi_file_reserve_keys(file, count));
    for (uint64_t i = 0; i < count; i++) {
        struct key key = {0};
        TRY(read_name(reader, &key.name));
        TRY(about("key", key.name, read_values(reader, &key)));
        if (note_layout(layout, &key) != OPS_OK)
            return about("key", key.name, OPS_ERR_FILE);
        if (is_first)
            file->keys[file->key_count++] = key;
    }
    return OPS_OK;
}

/* ---- Tensors ---- */

static struct stored_type tensor_type(uint32_t code)
{
    if (code < sizeof tensor_types / sizeof *tensor_types && tensor_types[code].block_length)
        return tensor_types[code];
    struct stored_type unknown = {.block_length = 1};
    snprintf(unknown.name, sizeof unknown.name, "#%" PRIu32, code);
    return unknown;
}

static ops_status read_tensor(struct reader *reader, struct tensor *tensor, uint64_t alignment)
{
    uint64_t rank, sizes[MAX_AXES], code;
    TRY(read_number(reader, &rank, 4));
    if (rank > MAX_AXES)
        return fail(OPS_ERR_UNSUPPORTED, "its %" PRIu64 " axes pass the limit of %d", rank, MAX_AXES);
    for (int axis = (int)rank - 1; axis >= 0; axis--)
        TRY(read_number(reader, &sizes[axis], 8));
    TRY(read_number(reader, &code, 4));
    TRY(read_number(reader, &tensor->offset, 8));
    if (tensor->offset % alignment != 0)
        return bad_file("its offset, %" PRIu64 ", is no multiple of the alignment, %" PRIu64, tensor->offset,
                        alignment);
    tensor->type = tensor_type((uint32_t)code);
    return opsi_file_set_shape(reader->file, tensor, (int)rank, sizes);
}

static ops_status read_tensors(struct reader *reader, uint64_t count, uint64_t alignment)
{
    enum { LEAST_TENSOR_BYTES = 24 };
    ops_file *const file = reader->file;
    const size_t first = file->tensor_count;
    TRY(expect(reader, count, LEAST_TENSOR_BYTES));
    TRY(opsi_file_reserve_tensors(file, count));
    for (uint64_t i = 0; i < count; i++) {
        struct tensor tensor = {.part = reader->part};
        TRY(read_name(reader, &tensor.name));
        TRY(about("tensor", tensor.name, read_tensor(reader, &tensor, alignment)));
        file->tensors[file->tensor_count++] = tensor;
    }
    return opsi_file_place_tensors(file, first, (reader->position + alignment - 1) / alignment * alignment);
}

/* ---- The whole ---- */

static ops_status check_version(uint32_t version)
{
    const uint32_t swapped = __builtin_bswap32(version);
    if (swapped >= 1 && swapped <= 3)
        return fail(OPS_ERR_UNSUPPORTED, "it is big-endian GGUF; gguf-convert-endian converts it");
    if (version != 2 && version != 3)
        return fail(OPS_ERR_UNSUPPORTED, "it is GGUF version %" PRIu32 "; only 2 and 3 are read", version);
    return OPS_OK;
}

ops_status opsi_file_read_gguf_part(ops_file *file, const struct part *part, struct gguf_layout *layout)
{
    struct reader reader = {file, part, sizeof "GGUF" - 1};
    uint64_t version, tensor_count, key_count;
    TRY(read_number(&reader, &version, 4));
    TRY(check_version((uint32_t)version));
    TRY(read_number(&reader, &tensor_count, 8));
    TRY(read_number(&reader, &key_count, 8));
    TRY(read_keys(&reader, key_count, layout));
    if (layout->alignment <= 0)
        return bad_file("general.alignment is %" PRId64 ", and must be positive", layout->alignment);
    return read_tensors(&reader, tensor_count, (uint64_t)layout->alignment);
}
