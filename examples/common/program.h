/* What the example programs share. A failure ends the program, naming the cause. */
#ifndef EXAMPLES_COMMON_PROGRAM_H
#define EXAMPLES_COMMON_PROGRAM_H

#include <ops.h>

enum { EXIT_USAGE = 2 };

_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

static inline void must(ops_status status)
{
    if (status != OPS_OK)
        fail("%s", ops_last_error());
}

/* As calloc and reallocarray, but never NULL. */
void *zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *resized(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));

ops_expr parsed(const char *text);

/* The value of an option. */
int64_t integer_in(const char *option, const char *text, int64_t lowest, int64_t highest);

double milliseconds(void);
/* Sorts them. */
double median_of(double *values, size_t count);

/* Fails if any output was lost. */
void flush_output(void);

#endif
