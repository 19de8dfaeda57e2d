/* Whole files, as bytes or as JSON. A failure ends the program, naming the file and the cause. */
#ifndef EXAMPLES_COMMON_FILES_H
#define EXAMPLES_COMMON_FILES_H

#include <cjson/cJSON.h>
#include <stdbool.h>

struct path {
    char text[4096];
};

/* folder may be NULL. */
struct path path_in(const char *folder, const char *name);
bool exists(const char *path);
bool is_folder(const char *path);

struct file {
    struct path path;
    char *bytes; /* followed by a zero; the caller frees them */
    size_t size;
};

void read_file(struct file *file, const char *folder, const char *name);
_Noreturn void fail_for_memory(const struct file *file);

/* The caller gives it to cJSON_Delete. */
cJSON *read_json(const char *folder, const char *name);

#endif
