/* Shared libraries opened at run time. */
#ifndef OPS_OS_LIBRARY_H
#define OPS_OS_LIBRARY_H

#include "ops.h"

#include <stdbool.h>

/* Fails with OPS_ERR_UNAVAILABLE and the reason, as it does in any static program. A library is never closed:
 * vendors' libraries leave threads and exit handlers behind. */
ops_status opsi_library_open(void **library, const char *name);

bool opsi_library_is_loaded(const char *name);

/* Stores the function's address in *slot, which is a function pointer of any type. */
ops_status opsi_library_bind(void *library, const char *symbol, void *slot);

#endif
