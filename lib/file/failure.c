/* Hands messages to ops_last_error. */
#include "file/failure.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void opsi_file_set_error(const char *format, ...)
{
    char message[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    /* Messages quote files and go to terminals. UTF-8 has a second range of controls, after 0xc2. */
    for (unsigned char *c = (unsigned char *)message; *c; c++)
        if (*c < ' ' || *c == 0x7f)
            *c = '?';
        else if (*c == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0)
            c[0] = c[1] = '?';
    opsi_set_last_error(message);
}

/* A long path loses its start, so that the message does not lose its end. */
void opsi_file_locate_error(const char *place)
{
    enum { LONGEST = 200 };
    const size_t length = strlen(place), cut = length > LONGEST ? length - LONGEST : 0;
    opsi_file_set_error("%s%s: %s", cut ? "..." : "", place + cut, ops_last_error());
}
