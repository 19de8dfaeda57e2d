/* Picks a backend. */
#ifndef OPS_DISPATCH_API_BACKENDS_H
#define OPS_DISPATCH_API_BACKENDS_H

#include "dispatch/core/backend.h"

/* Opens the backend that handle->settings ask for. */
ops_status opsi_backend_open(ops_handle *handle);

#endif
