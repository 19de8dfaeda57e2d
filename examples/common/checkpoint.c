/* Keeps track of which tensors a network has taken. */
#include "common/checkpoint.h"

#include "common/program.h"

#include <stdlib.h>
#include <string.h>

void checkpoint_open(struct checkpoint *checkpoint, const char *path)
{
    const struct path index = path_in(path, "model.safetensors.index.json");
    checkpoint->path = !is_folder(path)     ? path_in(NULL, path)
                       : exists(index.text) ? index
                                            : path_in(path, "model.safetensors");
    must(ops_file_open(&checkpoint->file, checkpoint->path.text));
    checkpoint->taken = zeroed((size_t)ops_file_count(checkpoint->file), sizeof *checkpoint->taken);
}

static bool ends_in_any(const char *name, const char *const *endings)
{
    const size_t length = strlen(name);
    for (; *endings; endings++)
        if (length >= strlen(*endings) && strcmp(name + length - strlen(*endings), *endings) == 0)
            return true;
    return false;
}

void checkpoint_close(struct checkpoint *checkpoint, const char *const *idle)
{
    for (int64_t i = 0; i < ops_file_count(checkpoint->file); i++) {
        const char *const name = ops_file_name(checkpoint->file, i);
        if (!checkpoint->taken[i] && !ends_in_any(name, idle))
            fail("%s is of another network: it has a further tensor, %s", checkpoint->path.text, name);
    }
    free(checkpoint->taken);
    ops_file_close(checkpoint->file);
}

bool checkpoint_has(const struct checkpoint *checkpoint, const char *name)
{
    return ops_file_find(checkpoint->file, name) >= 0;
}

ops_tensor checkpoint_view(struct checkpoint *checkpoint, const char *name, int rank, const int64_t *shape)
{
    const char *const path = checkpoint->path.text;
    const int64_t index = ops_file_find(checkpoint->file, name);
    if (index < 0)
        fail("%s is of another network: it has no %s", path, name);
    ops_tensor view;
    must(ops_file_tensor(checkpoint->file, name, &view));
    if (view.rank != rank)
        fail("%s is of another network: %s has %d axes, not %d", path, name, view.rank, rank);
    for (int axis = 0; axis < rank; axis++)
        if (shape[axis] >= 0 && view.shape[axis] != shape[axis])
            fail("%s is of another network: axis %d of %s has size %lld, not %lld", path, axis, name,
                 (long long)view.shape[axis], (long long)shape[axis]);
    checkpoint->taken[index] = true;
    return view;
}
