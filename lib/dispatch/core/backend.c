/* What a backend may ask of its handle. */
#include "dispatch/core/backend.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void opsi_describe(ops_handle *handle, const char *format, ...)
{
    const size_t used = strlen(handle->description);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(handle->description + used, sizeof handle->description - used, format, arguments);
    va_end(arguments);
}

static ops_status out_of_memory(size_t size)
{
    return opsi_fail(OPS_ERR_MEMORY, "cannot allocate %zu bytes of host memory", size);
}

ops_status opsi_host_alloc(const struct settings *settings, void **memory, size_t size, size_t alignment)
{
    *memory = NULL;
    if (size > PTRDIFF_MAX - alignment)
        return out_of_memory(size);
    const size_t rounded = (size + alignment - 1) & ~(alignment - 1); /* as aligned_alloc wants it */
    *memory = settings->alloc ? settings->alloc(settings->user, rounded, alignment)
                              : aligned_alloc(alignment, rounded);
    return *memory ? OPS_OK : out_of_memory(size);
}

void opsi_host_free(const struct settings *settings, void *memory)
{
    if (!settings->release)
        free(memory);
    else if (memory)
        settings->release(settings->user, memory);
}
