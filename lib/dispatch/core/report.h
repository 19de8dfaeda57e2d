/* Contract: what a thread can ask about its last call. */
#ifndef OPS_DISPATCH_CORE_REPORT_H
#define OPS_DISPATCH_CORE_REPORT_H

#include "ops.h"
#include "os/libc.h"

enum { MESSAGE_SIZE = 512 };

void opsi_set_error(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));

/* The same for ops-file, to which it is exported. */
void opsi_set_last_error(const char *message);

/* Records the cause and yields the status. A macro, so that compilers and analysers see which status. */
#define opsi_fail(status, ...) (opsi_set_error(__VA_ARGS__), (status))

/* Puts the public function's name before the cause of a failure; passes the status on. */
ops_status opsi_report(const char *function, ops_status status);

/* The string must outlive the handle. */
void opsi_set_path(const char *path);

/* Returns from the calling function unless the call succeeds. */
#define TRY(call)                        \
    do {                                 \
        const ops_status tried = (call); \
        if (tried != OPS_OK)             \
            return tried;                \
    } while (0)

static inline ops_status require(const void *pointer, const char *name)
{
    return pointer ? OPS_OK : opsi_fail(OPS_ERR_ARGUMENT, "%s is NULL", name);
}

#endif
