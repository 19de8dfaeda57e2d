/* Reads a model's folder: the weights as safetensors, and the classes' names. */
#include "inputs.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct path fetched(const char *folder, const char *name)
{
    const struct path path = path_in(folder, name);
    if (!exists(path.text))
        fail("%s: %s; fetch.sh fills a model's folder", path.text, strerror(errno));
    return path;
}

void checkpoint_open(struct checkpoint *checkpoint, const char *folder)
{
    checkpoint->path = fetched(folder, "model.safetensors");
    must(ops_file_open(&checkpoint->file, checkpoint->path.text));
    checkpoint->taken = zeroed((size_t)ops_file_count(checkpoint->file), sizeof(bool));
}

/* PyTorch saves these beside the weights, and they play no part in inference. */
static bool is_bookkeeping(const char *name)
{
    const char *const last_part = strrchr(name, '.');
    return last_part && strcmp(last_part, ".num_batches_tracked") == 0;
}

void checkpoint_close(struct checkpoint *checkpoint)
{
    for (int64_t i = 0; i < ops_file_count(checkpoint->file); i++) {
        const char *const name = ops_file_name(checkpoint->file, i);
        if (!checkpoint->taken[i] && !is_bookkeeping(name))
            fail("%s is not ResNet-18: it has a further tensor, %s", checkpoint->path.text, name);
    }
    free(checkpoint->taken);
    ops_file_close(checkpoint->file);
}

static void check_type(const char *path, const char *name, ops_dtype dtype)
{
    if (dtype == OPS_F32 || dtype == OPS_F16 || dtype == OPS_BF16)
        return;
    char type[16]; /* in capitals, as the file has it */
    snprintf(type, sizeof type, "%s", ops_dtype_name(dtype));
    for (char *c = type; *c; c++)
        *c = (char)toupper(*c);
    fail("%s: %s has type %s, not F32, F16 or BF16", path, name, type);
}

ops_tensor checkpoint_take(struct checkpoint *checkpoint, const ops_context *ctx, const char *name, int rank,
                           const int64_t *shape)
{
    const char *const path = checkpoint->path.text;
    const int64_t index = ops_file_find(checkpoint->file, name);
    if (index < 0)
        fail("%s is not timm's ResNet-18: it has no %s", path, name);
    checkpoint->taken[index] = true;
    ops_tensor tensor;
    void *memory;
    must(ops_file_load(ctx, &tensor, &memory, checkpoint->file, name, 0));
    if (tensor.rank != rank)
        fail("%s is not ResNet-18: %s has %d axes, not %d", path, name, tensor.rank, rank);
    check_type(path, name, (ops_dtype)tensor.dtype);
    for (int axis = 0; axis < rank; axis++)
        if (tensor.shape[axis] != shape[axis])
            fail("%s is not ResNet-18: axis %d of %s has size %lld, not %lld", path, axis, name,
                 (long long)tensor.shape[axis], (long long)shape[axis]);
    return tensor;
}

cJSON *read_class_names(const char *folder, const char *names[CLASSES])
{
    const struct path path = fetched(folder, "config.json");
    cJSON *const config = read_json(NULL, path.text);
    const cJSON *const labels = cJSON_GetObjectItem(config, "id2label");
    for (int i = 0; i < CLASSES; i++) {
        char key[16];
        snprintf(key, sizeof key, "%d", i);
        names[i] = cJSON_GetStringValue(cJSON_GetObjectItem(labels, key));
        if (!names[i])
            fail(
                "%s has no name for class %d in \"id2label\"; microsoft/resnet-50's config.json has them all",
                path.text, i);
    }
    return config;
}
