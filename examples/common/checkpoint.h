/* Takes a network's weights from a file, by name and shape. Any failure ends the program. */
#ifndef EXAMPLES_COMMON_CHECKPOINT_H
#define EXAMPLES_COMMON_CHECKPOINT_H

#include "common/files.h"

#include <ops_file.h>

struct checkpoint {
    struct path path;
    ops_file *file;
    bool *taken; /* by index */
};

/* A model file, or a Hugging Face folder's safetensors, whole or in shards. */
void checkpoint_open(struct checkpoint *checkpoint, const char *path);
/* Fails if a tensor is left: the file is then of another network, and would run to a wrong answer. Those
 * whose names end in one of `idle`, a list that ends with NULL, play no part. */
void checkpoint_close(struct checkpoint *checkpoint, const char *const *idle);

bool checkpoint_has(const struct checkpoint *checkpoint, const char *name);
/* A view of the file. A size of -1 may be anything. */
ops_tensor checkpoint_view(struct checkpoint *checkpoint, const char *name, int rank, const int64_t *shape);

#endif
