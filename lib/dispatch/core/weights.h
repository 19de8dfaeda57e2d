/* Weights, which alone among a product's operands may be packed or quantised. */
#ifndef OPS_DISPATCH_CORE_WEIGHTS_H
#define OPS_DISPATCH_CORE_WEIGHTS_H

#include "dispatch/core/argument.h"

/* The bit of a tensor's layout that the handle's own leaves free. */
enum { PACKED_TRANSPOSED = 1 };

ops_status opsi_check_unpacked(struct argument *argument, const ops_tensor *tensor, const char *name,
                               bool transposed);

/* What the handle's backend packs checked weights into. */
ops_status opsi_packed_bytes(const ops_handle *handle, size_t *size, const struct argument *b,
                             bool transposed);

ops_status opsi_weights_check(const ops_handle *handle, struct argument *argument, const ops_tensor *tensor,
                              const char *name, bool transposed);

/* As check_argument, but also takes quantised weights, and what ops_pack made for this handle and
 * orientation. */
HOT_PATH ops_status check_weights(const ops_handle *handle, struct argument *argument,
                                  const ops_tensor *tensor, const char *name, bool transposed)
{
    return tensor->layout != 0 || !is_float(tensor->dtype)
               ? opsi_weights_check(handle, argument, tensor, name, transposed)
               : check_argument(argument, tensor, name);
}

#endif
