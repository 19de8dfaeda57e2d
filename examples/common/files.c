/* Reads whole files. */
#include "common/files.h"

#include "common/program.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct path path_in(const char *folder, const char *name)
{
    struct path path;
    if (snprintf(path.text, sizeof path.text, "%s%s%s", folder ? folder : "", folder ? "/" : "", name) >=
        (int)sizeof path.text)
        fail("%.60s...: %s", path.text, strerror(ENAMETOOLONG));
    return path;
}

bool exists(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0;
}

bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

void fail_for_memory(const struct file *file)
{
    fail("%s is too large for the memory that is free", file->path.text);
}

void read_file(struct file *file, const char *folder, const char *name)
{
    file->path = path_in(folder, name);
    const char *const path = file->path.text;
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        fail("%s is not a regular file", path);
    FILE *const stream = fopen(path, "rb");
    if (!stream)
        fail("%s: %s", path, strerror(errno));
    file->size = (size_t)status.st_size;
    file->bytes = calloc(file->size + 1, 1);
    if (!file->bytes)
        fail_for_memory(file);
    if (fread(file->bytes, 1, file->size, stream) != file->size)
        fail("%s: cannot read its %zu bytes", path, file->size);
    fclose(stream);
}

cJSON *read_json(const char *folder, const char *name)
{
    struct file file;
    read_file(&file, folder, name);
    cJSON *const json = cJSON_Parse(file.bytes);
    if (!json)
        fail("%s is not JSON in UTF-8, or is truncated: see byte %td", file.path.text,
             cJSON_GetErrorPtr() - file.bytes);
    free(file.bytes);
    return json;
}
