/* A convolution's filters, as they were given or as ops_pack_filters left them. */
#ifndef OPS_DISPATCH_CORE_FILTERS_H
#define OPS_DISPATCH_CORE_FILTERS_H

#include "dispatch/core/windows.h"

/* Checks the filters and the window against each other, and sets all that a conv has of them. It already has
 * its flags. The argument keeps a pointer to the tensor. */
ops_status opsi_set_filters(const ops_handle *handle, struct conv *conv, struct argument *filters,
                            const ops_tensor *tensor, const ops_window *window);

/* What the handle's backend packs them into. */
ops_status opsi_packed_filters_bytes(const ops_handle *handle, size_t *size, const struct conv *conv,
                                     const struct argument *filters);

/* What stands in for the filters, once they are packed there. */
ops_tensor opsi_packed_filters(const ops_handle *handle, void *start, const struct conv *conv,
                               const ops_tensor *filters);

#endif
