/* Which build of libops a benchmark has been given. */
#ifndef OPS_BENCH_LIBRARY_H
#define OPS_BENCH_LIBRARY_H

#include <dlfcn.h>
#include <ops.h>

/* The file that holds its version string, since a function's address may be a stub in the program. */
static inline const char *library_file(void)
{
    Dl_info found;
    return dladdr(ops_version(), &found) ? found.dli_fname : "this program";
}

#endif
