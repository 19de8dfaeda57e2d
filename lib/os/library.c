/* Shared libraries through dlopen. */
#include "os/library.h"

#include "dispatch/report.h"

#include <dlfcn.h>
#include <string.h>

ops_status opsi_library_open(void **library, const char *name)
{
    *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    return *library ? OPS_OK : opsi_fail(OPS_ERR_UNAVAILABLE, "%s", dlerror());
}

ops_status opsi_library_bind(void *library, const char *symbol, void *slot)
{
    void *const address = dlsym(library, symbol);
    memcpy(slot, &address, sizeof address);
    return address ? OPS_OK : opsi_fail(OPS_ERR_UNAVAILABLE, "the library has no function %s", symbol);
}
