/* Reads text a line at a time. */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#include "common/lines.h"

#include "common/program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool next_line(struct lines *lines)
{
    static const char mark[] = "\xEF\xBB\xBF";
    const ssize_t size = getline(&lines->buffer, &lines->capacity, lines->stream);
    if (size < 0 && !feof(lines->stream))
        fail("%s: %s", lines->name, strerror(errno));
    if (size < 0)
        return false;
    const char *const buffer = lines->buffer;
    const size_t start = lines->number++ == 0 && strncmp(buffer, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
    size_t end = (size_t)size;
    lines->has_ending = buffer[end - 1] == '\n';
    end -= lines->has_ending;
    end -= lines->has_ending && end > 0 && buffer[end - 1] == '\r';
    lines->text = buffer + start;
    lines->size = end - start;
    return true;
}

char *read_text(const char *path, size_t *size)
{
    char *text = NULL;
    struct lines lines = {.stream = fopen(path, "rb"), .name = path};
    FILE *const whole = lines.stream ? open_memstream(&text, size) : NULL;
    if (!whole)
        fail("%s: %s", path, strerror(errno));
    while (next_line(&lines)) {
        fwrite(lines.text, 1, lines.size, whole);
        if (lines.has_ending)
            fputc('\n', whole);
    }
    if (ferror(whole) || fclose(whole) != 0)
        fail("%s is too large for the memory that is free", path);
    fclose(lines.stream);
    free(lines.buffer);
    return text;
}
