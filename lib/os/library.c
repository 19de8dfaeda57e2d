/* Shared libraries through dlopen. */
#include "config.h"

#include "os/library.h"

#include "dispatch/core/report.h"

#include <dlfcn.h>
#include <string.h>

/* In a static program glibc's dlopen loads a second libc, half set up, in which a library that starts a
 * thread crashes. Other C libraries just refuse. */
#ifdef __GLIBC__
#include <link.h>
#include <sys/auxv.h>

static bool is_static_program(void)
{
    const ElfW(Phdr) *const segments = (const void *)getauxval(AT_PHDR);
    for (size_t i = 0; i < getauxval(AT_PHNUM); i++)
        if (segments[i].p_type == PT_INTERP)
            return false;
    return true;
}
#else
static bool is_static_program(void)
{
    return false;
}
#endif

bool opsi_library_is_loaded(const char *name)
{
    return !is_static_program() && dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
}

ops_status opsi_library_open(void **library, const char *name)
{
    if (is_static_program())
        return opsi_fail(OPS_ERR_UNAVAILABLE, "a statically linked program cannot load %s", name);
    *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    return *library ? OPS_OK : opsi_fail(OPS_ERR_UNAVAILABLE, "%s", dlerror());
}

ops_status opsi_library_bind(void *library, const char *symbol, void *slot)
{
    void *const address = dlsym(library, symbol);
    memcpy(slot, &address, sizeof address);
    return address ? OPS_OK : opsi_fail(OPS_ERR_UNAVAILABLE, "the library has no function %s", symbol);
}
