/* The version, and each thread's last error and path. */
#include "config.h"

#include "dispatch/core/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#ifdef HAVE_THREADS
#define PER_THREAD _Thread_local
#else
#define PER_THREAD
#endif

static PER_THREAD char last_error[MESSAGE_SIZE];
static PER_THREAD const char *last_path;

void opsi_set_error(const char *format, ...)
{
    char message[MESSAGE_SIZE]; /* an argument may be the previous message */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(last_error, message, sizeof message);
}

void opsi_set_last_error(const char *message)
{
    opsi_set_error("%s", message);
}

ops_status opsi_report(const char *function, ops_status status)
{
    return status == OPS_OK ? OPS_OK : opsi_fail(status, "%s: %s", function, last_error);
}

void opsi_set_path(const char *path)
{
    last_path = path;
}

const char *ops_last_error(void)
{
    return last_error;
}

const char *ops_last_path(void)
{
    return last_path ? last_path : "none";
}

const char *ops_version(void)
{
    return PACKAGE_VERSION;
}

const char *ops_status_string(ops_status status)
{
    switch (status) {
    case OPS_OK: return "success";
    case OPS_ERR_ARGUMENT: return "bad argument";
    case OPS_ERR_SHAPE: return "bad shape";
    case OPS_ERR_UNSUPPORTED: return "not supported";
    case OPS_ERR_MEMORY: return "out of memory";
    case OPS_ERR_UNAVAILABLE: return "device or library not available";
    case OPS_ERR_DEVICE: return "device error";
    case OPS_ERR_FILE: return "bad file";
    }
    return "unknown status";
}
