/* Contract: a failure is recorded as its cause, and each caller on the way out may say where it lies. */
#ifndef OPS_FILE_FAILURE_H
#define OPS_FILE_FAILURE_H

#include "dispatch/core/report.h"

/* The format of a name from a file, cut so that it leaves room for the cause. */
#define NAME "'%.100s'"

void opsi_file_set_error(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));

/* Macros, so that compilers and analysers see which status. */
#define fail(status, ...) (opsi_file_set_error(__VA_ARGS__), (status))
#define bad_file(...) fail(OPS_ERR_FILE, __VA_ARGS__)
#define not_null(pointer) ((pointer) ? OPS_OK : fail(OPS_ERR_ARGUMENT, #pointer " is NULL"))

void opsi_file_locate_error(const char *place);

/* Puts a function's name or a path before the cause of a failure; passes the status on. */
static inline ops_status within(const char *place, ops_status status)
{
    if (status != OPS_OK)
        opsi_file_locate_error(place);
    return status;
}

/* The same for a "tensor" or a "key". */
static inline ops_status about(const char *what, const char *name, ops_status status)
{
    return status == OPS_OK ? OPS_OK : fail(status, "%s " NAME ": %s", what, name, ops_last_error());
}

#endif
