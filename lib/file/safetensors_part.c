/* Reads one safetensors file: the size of its header, the header in JSON, and the tensors' data. */
#include "file/format.h"
#include "file/json.h"
#include "file/layout.h"
#include "file/safetensors.h"

#include <inttypes.h>

static ops_status add_key(ops_file *file, const cJSON *item)
{
    static const uint32_t at_the_start = 0;
    if (!cJSON_IsString(item))
        return bad_file("its value is not a string");
    const size_t size = strlen(item->valuestring);
    char *const value = opsi_file_keep(file, STRING_LENGTH_BYTES + size, 1);
    const char *const name = opsi_file_keep_text(file, item->string, strlen(item->string));
    if (!value || !name)
        return OPS_ERR_MEMORY;
    for (int i = 0; i < STRING_LENGTH_BYTES; i++)
        value[i] = (char)((uint64_t)size >> 8 * i);
    memcpy(value + STRING_LENGTH_BYTES, item->valuestring, size);
    file->keys[file->key_count++] = (struct key){name, {.kind = OPS_VALUE_STRING}, 1, value, &at_the_start};
    return OPS_OK;
}

static ops_status read_keys(ops_file *file, const cJSON *metadata)
{
    if (file->key_count > 0 || cJSON_IsNull(metadata))
        return OPS_OK;
    if (!cJSON_IsObject(metadata))
        return bad_file("__metadata__ is not an object");
    TRY(opsi_file_reserve_keys(file, (uint64_t)cJSON_GetArraySize(metadata)));
    for (const cJSON *item = metadata->child; item; item = item->next)
        TRY(about("key", item->string, add_key(file, item)));
    return OPS_OK;
}

/* The format's names are those of libops, in capitals. */
static ops_status read_type(struct stored_type *type, const cJSON *entry)
{
    const char *const name = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(entry, "dtype"));
    if (!name || !*name || strlen(name) >= sizeof type->name)
        return bad_file("its dtype is missing, or is not the name of a type");
    for (size_t i = 0; name[i]; i++)
        type->name[i] = (char)(name[i] >= 'A' && name[i] <= 'Z' ? name[i] - 'A' + 'a' : name[i]);
    type->block_length = 1;
    type->block_bytes = (uint16_t)ops_bytes(opsi_file_dtype(type->name), 1);
    return OPS_OK;
}

static ops_status read_sizes(uint64_t sizes[MAX_AXES], int *count, const cJSON *entry, const char *field)
{
    const cJSON *const list = cJSON_GetObjectItemCaseSensitive(entry, field);
    if (!cJSON_IsArray(list))
        return bad_file("it has no list '%s'", field);
    *count = 0;
    for (const cJSON *item = list->child; item; item = item->next) {
        if (*count == MAX_AXES)
            return fail(OPS_ERR_UNSUPPORTED, "'%s' passes the limit of %d numbers", field, MAX_AXES);
        /* cJSON's numbers are doubles. */
        const double size = cJSON_IsNumber(item) ? item->valuedouble : -1;
        if (size < 0 || size >= 0x1p53 || size != (double)(uint64_t)size)
            return bad_file("'%s' must hold whole numbers from 0 to 2^53 - 1", field);
        sizes[(*count)++] = (uint64_t)size;
    }
    return OPS_OK;
}

static ops_status add_tensor(ops_file *file, const struct part *part, const cJSON *entry)
{
    struct tensor tensor = {.name = opsi_file_keep_text(file, entry->string, strlen(entry->string)),
                            .part = part};
    uint64_t sizes[MAX_AXES], offsets[MAX_AXES];
    int rank, offset_count;
    if (!tensor.name)
        return OPS_ERR_MEMORY;
    TRY(read_type(&tensor.type, entry));
    TRY(read_sizes(sizes, &rank, entry, "shape"));
    TRY(read_sizes(offsets, &offset_count, entry, "data_offsets"));
    if (offset_count != 2 || offsets[0] > offsets[1])
        return bad_file("its data_offsets are not a start and an end");
    TRY(opsi_file_set_shape(file, &tensor, rank, sizes));
    if (tensor.type.block_bytes != 0 && tensor.size != offsets[1] - offsets[0])
        return bad_file("%s takes %" PRIu64 " bytes, but its data_offsets are [%" PRIu64 ", %" PRIu64 "]",
                        tensor.description, tensor.size, offsets[0], offsets[1]);
    tensor.offset = offsets[0];
    tensor.size = offsets[1] - offsets[0];
    file->tensors[file->tensor_count++] = tensor;
    return OPS_OK;
}

static ops_status read_header(ops_file *file, const struct part *part, const cJSON *header, size_t data_start)
{
    const size_t first = file->tensor_count;
    TRY(opsi_file_reserve_tensors(file, (uint64_t)cJSON_GetArraySize(header)));
    for (const cJSON *entry = header->child; entry; entry = entry->next)
        if (strcmp(entry->string, "__metadata__") == 0)
            TRY(read_keys(file, entry));
        else
            TRY(about("tensor", entry->string, add_tensor(file, part, entry)));
    TRY(opsi_file_place_tensors(file, first, data_start));

    /* The format allows no spare bytes, and they are the only sign that some were inserted. */
    uint64_t spare = part->mapping.size - data_start;
    for (size_t i = first; i < file->tensor_count; i++)
        spare -= file->tensors[i].size;
    return spare ? bad_file("%" PRIu64 " of its bytes belong to no tensor: the file is damaged", spare)
                 : OPS_OK;
}

ops_status opsi_file_read_safetensors_part(ops_file *file, const struct part *part)
{
    const uint64_t size = little_endian(part->mapping.bytes, SAFETENSORS_SIZE_BYTES);
    if (size > part->mapping.size - SAFETENSORS_SIZE_BYTES)
        return bad_file("its header alone takes %" PRIu64 " bytes, but the file has %zu: the file is "
                        "truncated or damaged",
                        size, part->mapping.size);
    cJSON *header;
    TRY(opsi_file_parse_json(&header, part, SAFETENSORS_SIZE_BYTES, (size_t)size));
    const ops_status status = read_header(file, part, header, SAFETENSORS_SIZE_BYTES + (size_t)size);
    cJSON_Delete(header);
    return status;
}
