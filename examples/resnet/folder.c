/* Reads a model's folder: the weights as safetensors, and the classes' names. */
#include "inputs.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

static struct path fetched(const char *folder, const char *name)
{
    const struct path path = path_in(folder, name);
    if (!exists(path.text))
        fail("%s: %s; fetch.sh fills a model's folder", path.text, strerror(errno));
    return path;
}

void open_weights(struct checkpoint *checkpoint, const char *folder)
{
    checkpoint_open(checkpoint, fetched(folder, "model.safetensors").text);
}

/* PyTorch saves its counts beside the weights. */
void close_weights(struct checkpoint *checkpoint)
{
    checkpoint_close(checkpoint, (const char *const[]){".num_batches_tracked", NULL});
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

ops_tensor take_weights(struct checkpoint *checkpoint, const ops_context *ctx, const char *name, int rank,
                        const int64_t *shape)
{
    ops_tensor tensor = checkpoint_view(checkpoint, name, rank, shape);
    void *memory;
    check_type(checkpoint->path.text, name, (ops_dtype)tensor.dtype);
    must(ops_file_load(ctx, &tensor, &memory, checkpoint->file, name, 0));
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
