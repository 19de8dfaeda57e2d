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

_Noreturn void fail_for_memory(const struct file *file);

/* folder may be NULL. */
void read_file(struct file *file, const char *folder, const char *name);

/* A folder's model.safetensors. */
struct checkpoint {
    struct file file;
    cJSON *index; /* of the tensors that have not been taken yet */
    size_t data_start;
};

void checkpoint_open(struct checkpoint *checkpoint, const char *folder);
/* Fails if a tensor is left: the file is then of another network, and would run to a wrong answer. */
void checkpoint_close(struct checkpoint *checkpoint);
/* A view of the file's bytes, which need not be aligned. Each tensor can be taken once. */
ops_tensor checkpoint_take(struct checkpoint *checkpoint, const char *name, int rank, const int64_t *shape,
                           size_t *size);

/* From a folder's config.json. The names last until the result is given to cJSON_Delete. */
cJSON *read_class_names(const char *folder, const char *names[CLASSES]);

/* Of a JPEG or PNG. A camera held on its side stores the pixels as they fell, and this number beside them. */
enum { UPRIGHT = 1, ORIENTATIONS = 8 };
int orientation_of(const struct file *photo);

/* Turned upright, scaled, cropped and normalised as the network was trained to expect. */
void read_photo(const char *path, float pixels[SIDE][SIDE][COLOURS]);

#endif
