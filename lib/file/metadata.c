/* The public calls about keys and their values. */
#include "file/metadata.h"

#include <inttypes.h>

int64_t ops_file_key_count(const ops_file *file)
{
    return file ? (int64_t)file->key_count : 0;
}

const char *ops_file_key(const ops_file *file, int64_t index)
{
    return index >= 0 && index < ops_file_key_count(file) ? file->keys[index].name : NULL;
}

ops_value_kind ops_file_kind(const ops_file *file, const char *key)
{
    const struct key *const found = opsi_file_find_key(file, key);
    return found ? found->type.kind : OPS_VALUE_NONE;
}

int64_t ops_file_length(const ops_file *file, const char *key)
{
    const struct key *const found = opsi_file_find_key(file, key);
    return found ? found->length : 0;
}

static ops_status check_value(const struct key *key, int64_t index, ops_value_kind kind)
{
    static const char *const names[] = {[OPS_VALUE_INTEGER] = "integers",
                                        [OPS_VALUE_REAL] = "reals",
                                        [OPS_VALUE_STRING] = "strings",
                                        [OPS_VALUE_NESTED] = "lists"};
    if (key->type.kind != kind)
        return fail(OPS_ERR_ARGUMENT, "it holds %s, not %s", names[key->type.kind], names[kind]);
    if (index < 0 || index >= key->length)
        return fail(OPS_ERR_ARGUMENT, "its length is %" PRId64 ", so it has no value %" PRId64, key->length,
                    index);
    return OPS_OK;
}

/* With the sign extended to 64 bits. */
static uint64_t bits_of(const struct key *key, int64_t index)
{
    const int bytes = key->type.bytes;
    const uint64_t sign = (uint64_t)key->type.is_signed << (8 * bytes - 1);
    return (little_endian(key->values + index * bytes, bytes) ^ sign) - sign;
}

ops_status opsi_file_integer_of(const struct key *key, int64_t index, int64_t *value)
{
    TRY(check_value(key, index, OPS_VALUE_INTEGER));
    const uint64_t bits = bits_of(key, index);
    if (!key->type.is_signed && bits > INT64_MAX)
        return fail(OPS_ERR_UNSUPPORTED, "%" PRIu64 " does not fit an int64_t", bits);
    *value = (int64_t)bits;
    return OPS_OK;
}

static ops_status real_of(const struct key *key, int64_t index, double *value)
{
    const bool is_integer = key->type.kind == OPS_VALUE_INTEGER;
    TRY(check_value(key, index, is_integer ? OPS_VALUE_INTEGER : OPS_VALUE_REAL));
    const uint64_t bits = bits_of(key, index);
    if (is_integer)
        *value = key->type.is_signed ? (double)(int64_t)bits : (double)bits;
    else if (key->type.bytes == sizeof(double))
        memcpy(value, &bits, sizeof *value);
    else {
        float single;
        memcpy(&single, &(uint32_t){(uint32_t)bits}, sizeof single);
        *value = single;
    }
    return OPS_OK;
}

static ops_status string_of(const struct key *key, int64_t index, const char **text, size_t *size)
{
    TRY(check_value(key, index, OPS_VALUE_STRING));
    const char *const start = key->values + key->string_offsets[index];
    *text = start + STRING_LENGTH_BYTES;
    *size = (size_t)little_endian(start, STRING_LENGTH_BYTES);
    return OPS_OK;
}

static ops_status find(const struct key **found, const ops_file *file, const char *key)
{
    TRY(not_null(file));
    TRY(not_null(key));
    *found = opsi_file_find_key(file, key);
    return *found ? OPS_OK : within(file->parts[0]->path, fail(OPS_ERR_ARGUMENT, "it has no key " NAME, key));
}

static ops_status report(const char *function, const ops_file *file, const char *key, ops_status status)
{
    return within(function, within(file->parts[0]->path, about("key", key, status)));
}

ops_status ops_file_integer(const ops_file *file, const char *key, int64_t index, int64_t *value)
{
    const struct key *found;
    TRY(within(__func__, not_null(value)));
    TRY(within(__func__, find(&found, file, key)));
    return report(__func__, file, key, opsi_file_integer_of(found, index, value));
}

ops_status ops_file_real(const ops_file *file, const char *key, int64_t index, double *value)
{
    const struct key *found;
    TRY(within(__func__, not_null(value)));
    TRY(within(__func__, find(&found, file, key)));
    return report(__func__, file, key, real_of(found, index, value));
}

ops_status ops_file_string(const ops_file *file, const char *key, int64_t index, const char **text,
                           size_t *size)
{
    const struct key *found;
    TRY(within(__func__, not_null(text)));
    TRY(within(__func__, not_null(size)));
    TRY(within(__func__, find(&found, file, key)));
    return report(__func__, file, key, string_of(found, index, text, size));
}
