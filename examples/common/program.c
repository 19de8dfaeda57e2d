/* Failure, memory, options and time, for the example programs. */
#define _DEFAULT_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#include "common/program.h"

#include <err.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vwarnx(format, arguments);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

static void *obtained(void *memory, size_t count, size_t size)
{
    if (!memory)
        fail("there is no memory for %zu times %zu bytes", count, size);
    return memory;
}

void *zeroed(size_t count, size_t size)
{
    return obtained(calloc(count ? count : 1, size), count, size);
}

void *resized(void *memory, size_t count, size_t size)
{
    return obtained(reallocarray(memory, count ? count : 1, size), count, size);
}

ops_expr parsed(const char *text)
{
    ops_expr expr;
    must(ops_expr_parse(&expr, text));
    return expr;
}

int64_t integer_in(const char *option, const char *text, int64_t lowest, int64_t highest)
{
    char *end;
    errno = 0;
    const long long value = strtoll(text, &end, 10);
    if (end == text || *end || errno || value < lowest || value > highest)
        fail("%s is '%s'; it takes a whole number from %lld to %lld", option, text, (long long)lowest,
             (long long)highest);
    return value;
}

double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int ascending(const void *first, const void *second)
{
    const double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

double median_of(double *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
    return values[count / 2];
}

void flush_output(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        fail("cannot write to standard output");
}
