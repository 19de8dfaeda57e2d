/* Finds the CUDA driver, and words its errors. */
#include "cuda/runtime/driver.h"

#include "os/library.h"

#include <stddef.h>

ops_status opsi_cuda_driver_fail(const struct driver *driver, CUresult result, const char *action)
{
    const char *reason = NULL;
    (void)driver->error_string(result, &reason);
    return opsi_fail(result == CUDA_ERROR_OUT_OF_MEMORY ? OPS_ERR_MEMORY : OPS_ERR_DEVICE,
                     "cannot %s: %s (CUDA error %d)", action, reason ? reason : "unknown reason",
                     (int)result);
}

ops_status opsi_cuda_bind(void *table, const char *library_name, const struct symbol *symbols)
{
    void *library = NULL;
    TRY(opsi_library_open(&library, library_name));
    for (; symbols->name; symbols++) {
        if (opsi_library_bind(library, symbols->name, (char *)table + symbols->offset) != OPS_OK)
            return opsi_fail(OPS_ERR_UNAVAILABLE, "%s is too old: it has no %s", library_name, symbols->name);
    }
    return OPS_OK;
}

ops_status opsi_cuda_driver_open(struct driver *driver)
{
#define ENTRY(member, symbol) {#symbol, offsetof(struct driver, member)},
    static const struct symbol symbols[] = {DRIVER_FUNCTIONS(ENTRY){NULL, 0}};
    TRY(opsi_cuda_bind(driver, "libcuda.so.1", symbols));

    const CUresult result = driver->init(0);
    if (result == CUDA_ERROR_STUB_LIBRARY)
        return opsi_fail(OPS_ERR_UNAVAILABLE, "libcuda.so.1 is the toolkit's stub, not a driver");
    return checked(driver, result, "start the CUDA driver") == OPS_OK ? OPS_OK : OPS_ERR_UNAVAILABLE;
}
