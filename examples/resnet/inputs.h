/* What the example reads from disk. Every function ends the program, naming the cause, if it cannot go on. */
#ifndef RESNET_INPUTS_H
#define RESNET_INPUTS_H

#include "common/files.h"
#include "common/program.h"

#include <ops_file.h>

enum { SIDE = 224, COLOURS = 3, CLASSES = 1000 };

/* A folder's model.safetensors. */
struct checkpoint {
    struct path path;
    ops_file *file;
    bool *taken; /* for each of its tensors */
};

void checkpoint_open(struct checkpoint *checkpoint, const char *folder);
/* Fails if a tensor is left: the file is then of another network, and would run to a wrong answer. */
void checkpoint_close(struct checkpoint *checkpoint);
/* A copy on the device, whose data the caller gives to ops_free. */
ops_tensor checkpoint_take(struct checkpoint *checkpoint, const ops_context *ctx, const char *name, int rank,
                           const int64_t *shape);

/* From a folder's config.json. The names last until the result is given to cJSON_Delete. */
cJSON *read_class_names(const char *folder, const char *names[CLASSES]);

/* Of a JPEG or PNG. A camera held on its side stores the pixels as they fell, and this number beside them. */
enum { UPRIGHT = 1, ORIENTATIONS = 8 };
int orientation_of(const struct file *photo);

/* Turned upright, scaled, cropped and normalised as the network was trained to expect. */
void read_photo(const char *path, float pixels[SIDE][SIDE][COLOURS]);

#endif
