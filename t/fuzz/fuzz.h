/* What libFuzzer calls, and how a fuzz target says that a promise is broken. */
#ifndef OPS_TEST_FUZZ_H
#define OPS_TEST_FUZZ_H

#include <ops.h>

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define INSIST(condition) ((condition) ? (void)0 : broken(__FILE__, __LINE__, #condition))

_Noreturn static inline void broken(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: %s is false; the last error was \"%s\"\n", file, line, condition,
            ops_last_error());
    abort();
}

#endif
