/* What the example reads from disk. Every function ends the program, naming the cause, if it cannot go on. */
#ifndef RESNET_INPUTS_H
#define RESNET_INPUTS_H

#include "common/checkpoint.h"
#include "common/program.h"

enum { SIDE = 224, COLOURS = 3, CLASSES = 1000 };

void open_weights(struct checkpoint *checkpoint, const char *folder);
void close_weights(struct checkpoint *checkpoint);
/* A copy on the device, whose data the caller gives to ops_free. */
ops_tensor take_weights(struct checkpoint *checkpoint, const ops_context *ctx, const char *name, int rank,
                        const int64_t *shape);

/* From a folder's config.json. The names last until the result is given to cJSON_Delete. */
cJSON *read_class_names(const char *folder, const char *names[CLASSES]);

/* Of a JPEG or PNG. A camera held on its side stores the pixels as they fell, and this number beside them. */
enum { UPRIGHT = 1, ORIENTATIONS = 8 };
int orientation_of(const struct file *photo);

/* Turned upright, scaled and cropped as the network was trained to expect. */
void read_photo(const char *path, unsigned char pixels[SIDE][SIDE][COLOURS]);

#endif
