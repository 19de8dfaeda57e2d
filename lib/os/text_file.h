/* The short files in which Linux describes a process. */
#ifndef OPS_OS_TEXT_FILE_H
#define OPS_OS_TEXT_FILE_H

#include <fcntl.h>
#include <stdio.h>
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

#endif
