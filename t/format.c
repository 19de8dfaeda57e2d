/* The formatter for bare metal, against this system's snprintf. */
#include "os/libc.h"
#include "support/harness.h"

#include <limits.h>
#include <string.h>

/* In every size of buffer up to one that is large enough. */
#define CHECK_FORMAT(...)                                                                  \
    for (size_t size = 0; size < 100; size++) {                                            \
        char own[101], wanted[101];                                                        \
        memset(own, '?', sizeof own);                                                      \
        memset(wanted, '?', sizeof wanted);                                                \
        CHECK(opsi_format(own, size, __VA_ARGS__) == snprintf(wanted, size, __VA_ARGS__)); \
        CHECK(memcmp(own, wanted, sizeof own) == 0);                                       \
    }

static void every_conversion_matches_the_c_library(void)
{
    CHECK_FORMAT("%d %d %d %u", 0, INT_MIN, INT_MAX, UINT_MAX)
    CHECK_FORMAT("%lld %s %ld %lld", LLONG_MIN, "after", LONG_MIN, LLONG_MAX)
    CHECK_FORMAT("%zu %#x %#x %#lx", SIZE_MAX, 0U, 0xE2U, ULONG_MAX)
    CHECK_FORMAT("'%c' %.*s%.*s%s at %p", 'x', 2, "cut", 9, "whole", "", (void *)&oracle)
}

int main(void)
{
    RUN(every_conversion_matches_the_c_library);
    return finish_tests();
}
