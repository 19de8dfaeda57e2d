/* The short files in which Linux describes a process. */
#ifndef OPS_OS_TEXT_FILE_H
#define OPS_OS_TEXT_FILE_H

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PATH_SIZE = 1024 };

/* A file that is not there reads as empty. Not stdio, which would allocate behind the caller's hooks. */
static inline void read_text(char *text, size_t size, const char *folder, const char *name)
{
    char path[PATH_SIZE + 32];
    snprintf(path, sizeof path, "%s%s", folder, name);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = file < 0 ? 0 : read(file, text, size - 1);
    text[length < 0 ? 0 : length] = '\0';
    if (file >= 0)
        close(file);
}

struct processor_list {
    long count, last;
};

/* Linux lists them as "0-3,6". */
static inline struct processor_list read_processors(const char *folder, const char *name)
{
    char text[256];
    struct processor_list list = {0, 0};
    read_text(text, sizeof text, folder, name);
    for (char *next = text; *next >= '0' && *next <= '9'; next += *next == ',') {
        const long first = strtol(next, &next, 10);
        list.last = *next == '-' ? strtol(next + 1, &next, 10) : first;
        list.count += list.last - first + 1;
    }
    return list;
}

#endif
