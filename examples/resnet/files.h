/* What the example reads from disk. Every function ends the program, naming the cause, if it cannot go on. */
#ifndef RESNET_FILES_H
#define RESNET_FILES_H

#include <cjson/cJSON.h>
#include <ops.h>

enum { SIDE = 224, COLOURS = 3, CLASSES = 1000 };

_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

struct file {
    char path[4096];
    char *bytes; /* followed by a zero; the caller frees them */
    size_t size;
};

/* folder may be NULL. */
void read_file(struct file *file, const char *folder, const char *name);

/* A folder's model.safetensors. */
struct checkpoint {
    struct file file;
    cJSON *index;
    size_t data_start;
};

void checkpoint_open(struct checkpoint *checkpoint, const char *folder);
void checkpoint_close(struct checkpoint *checkpoint);
/* A view of the file's bytes, which need not be aligned. */
ops_tensor checkpoint_tensor(const struct checkpoint *checkpoint, const char *name, int rank,
                             const int64_t *shape, size_t *size);

/* From a folder's config.json. The names last until the result is given to cJSON_Delete. */
cJSON *read_class_names(const char *folder, const char *names[CLASSES]);

/* Turned upright, scaled, cropped and normalised as the network was trained to expect. */
void read_photo(const char *path, float pixels[SIDE][SIDE][COLOURS]);

#endif
