/* Points standard output and error at a file for a while. */
#include "config.h"

#include "support/capture.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *printed_by(void (*function)(void))
{
    static char text[512];
    FILE *const capture = tmpfile();
    if (!capture)
        abort();
    const int saved_out = dup(STDOUT_FILENO), saved_error = dup(STDERR_FILENO);
    dup2(fileno(capture), STDOUT_FILENO);
    dup2(fileno(capture), STDERR_FILENO);
    function();
    fflush(stdout);
    dup2(saved_out, STDOUT_FILENO);
    dup2(saved_error, STDERR_FILENO);
    close(saved_out);
    close(saved_error);
    rewind(capture);
    text[fread(text, 1, sizeof text - 1, capture)] = '\0';
    fclose(capture);
    return text;
}
