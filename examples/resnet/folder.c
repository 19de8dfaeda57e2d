/* Reads a model's folder: the weights as safetensors, and the classes' names. */
#include "files.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("resnet: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

void fail_for_memory(const struct file *file)
{
    fail("%s is too large for the memory that is free", file->path);
}

void read_file(struct file *file, const char *folder, const char *name)
{
    snprintf(file->path, sizeof file->path, "%s%s%s", folder ? folder : "", folder ? "/" : "", name);
    FILE *const stream = fopen(file->path, "rb");
    struct stat status;
    if (!stream || stat(file->path, &status) != 0)
        fail("%s: %s%s", file->path, strerror(errno), folder ? "; fetch.sh fills a model's folder" : "");
    if (!S_ISREG(status.st_mode))
        fail("%s is not a regular file", file->path);
    file->size = (size_t)status.st_size;
    file->bytes = calloc(file->size + 1, 1);
    if (!file->bytes)
        fail_for_memory(file);
    if (fread(file->bytes, 1, file->size, stream) != file->size)
        fail("%s: cannot read its %zu bytes", file->path, file->size);
    fclose(stream);
}

/* The format: the index's length in 8 bytes, little-endian; the index, in JSON; the tensors. */
void checkpoint_open(struct checkpoint *checkpoint, const char *folder)
{
    enum { LENGTH_BYTES = 8 };
    struct file *const file = &checkpoint->file;
    read_file(file, folder, "model.safetensors");
    if (file->size <= LENGTH_BYTES)
        fail("%s is truncated: it has %zu bytes", file->path, file->size);
    if (file->bytes[LENGTH_BYTES] != '{')
        fail("%s is not a safetensors file%s", file->path,
             strstr(file->bytes, "git-lfs") ? ", but a Git LFS pointer to one" : "");
    uint64_t length = 0;
    for (int i = LENGTH_BYTES - 1; i >= 0; i--)
        length = length << 8 | (unsigned char)file->bytes[i];
    if (length > file->size - LENGTH_BYTES)
        fail("%s is truncated: it has %zu bytes, and its index alone takes %llu", file->path, file->size,
             (unsigned long long)length);
    checkpoint->index = cJSON_ParseWithLength(file->bytes + LENGTH_BYTES, (size_t)length);
    if (!checkpoint->index)
        fail("%s is damaged: its index is not JSON", file->path);
    checkpoint->data_start = LENGTH_BYTES + (size_t)length;
}

/* PyTorch saves these beside the weights, and they play no part in inference. */
static bool is_bookkeeping(const char *name)
{
    const char *const last_part = strrchr(name, '.');
    return strcmp(name, "__metadata__") == 0 || (last_part && strcmp(last_part, ".num_batches_tracked") == 0);
}

void checkpoint_close(struct checkpoint *checkpoint)
{
    for (const cJSON *entry = checkpoint->index->child; entry; entry = entry->next)
        if (!is_bookkeeping(entry->string))
            fail("%s is not ResNet-18: it has a further tensor, %s", checkpoint->file.path, entry->string);
    cJSON_Delete(checkpoint->index);
    free(checkpoint->file.bytes);
}

/* NaN if there is none. */
static double number_at(const cJSON *array, int index)
{
    return cJSON_GetNumberValue(cJSON_GetArrayItem(array, index));
}

static ops_dtype dtype_of(const cJSON *entry, const char *path)
{
    const char *const name = cJSON_GetStringValue(cJSON_GetObjectItem(entry, "dtype"));
    if (name && strcmp(name, "F32") == 0)
        return OPS_F32;
    if (name && strcmp(name, "F16") == 0)
        return OPS_F16;
    if (name && strcmp(name, "BF16") == 0)
        return OPS_BF16;
    fail("%s: %s has type %s, not F32, F16 or BF16", path, entry->string, name ? name : "(none)");
}

ops_tensor checkpoint_take(struct checkpoint *checkpoint, const char *name, int rank, const int64_t *shape,
                           size_t *size)
{
    const struct file *const file = &checkpoint->file;
    const cJSON *const entry = cJSON_GetObjectItemCaseSensitive(checkpoint->index, name);
    if (!entry)
        fail("%s is not timm's ResNet-18: it has no %s", file->path, name);
    const cJSON *const sizes = cJSON_GetObjectItem(entry, "shape");
    if (cJSON_GetArraySize(sizes) != rank)
        fail("%s is not ResNet-18: %s has %d axes, not %d", file->path, name, cJSON_GetArraySize(sizes),
             rank);
    const ops_dtype dtype = dtype_of(entry, file->path);
    *size = dtype == OPS_F32 ? 4 : 2;
    for (int axis = 0; axis < rank; axis++) {
        if (number_at(sizes, axis) != (double)shape[axis])
            fail("%s is not ResNet-18: axis %d of %s has size %g, not %lld", file->path, axis, name,
                 number_at(sizes, axis), (long long)shape[axis]);
        *size *= (size_t)shape[axis];
    }
    const cJSON *const offsets = cJSON_GetObjectItem(entry, "data_offsets");
    const double start = number_at(offsets, 0), end = number_at(offsets, 1);
    if (!(start >= 0 && end - start == (double)*size))
        fail("%s is damaged: the offsets of %s do not span its %zu bytes", file->path, name, *size);
    if (end > (double)(file->size - checkpoint->data_start))
        fail("%s is truncated: it has %zu bytes, and %s ends at byte %.0f", file->path, file->size, name,
             end + (double)checkpoint->data_start);
    cJSON_DeleteItemFromObjectCaseSensitive(checkpoint->index, name);
    return ops_dense(file->bytes + checkpoint->data_start + (size_t)start, dtype, rank, shape);
}

cJSON *read_class_names(const char *folder, const char *names[CLASSES])
{
    struct file file;
    read_file(&file, folder, "config.json");
    cJSON *const config = cJSON_Parse(file.bytes);
    if (!config)
        fail("%s is not JSON in UTF-8, or is truncated: see byte %td", file.path,
             cJSON_GetErrorPtr() - file.bytes);
    free(file.bytes);
    const cJSON *const labels = cJSON_GetObjectItem(config, "id2label");
    for (int i = 0; i < CLASSES; i++) {
        char key[16];
        snprintf(key, sizeof key, "%d", i);
        names[i] = cJSON_GetStringValue(cJSON_GetObjectItem(labels, key));
        if (!names[i])
            fail(
                "%s has no name for class %d in \"id2label\"; microsoft/resnet-50's config.json has them all",
                file.path, i);
    }
    return config;
}
