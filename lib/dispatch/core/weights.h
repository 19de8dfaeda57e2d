/* Weights, which alone among a product's operands may be packed or quantised. */
#ifndef OPS_DISPATCH_CORE_WEIGHTS_H
#define OPS_DISPATCH_CORE_WEIGHTS_H

#include "dispatch/core/argument.h"
#include "dispatch/core/backend.h"

/* The bit of a tensor's layout that the handle's own leaves free. */
enum { PACKED_TRANSPOSED = 1 };

/* Keeps a backend's padded size, in bytes, far from overflow. */
#define MOST_PACKED_ELEMENTS (PTRDIFF_MAX / 8 < INT64_C(1) << 44 ? PTRDIFF_MAX / 8 : INT64_C(1) << 44)

/* Room to align the packed bytes inside any memory. */
static inline size_t with_slack(size_t size)
{
    return size == 0 ? 0 : size + PACKED_ALIGNMENT - 1;
}

/* Where in the caller's memory so many packed bytes start. They must not overlap their source. */
ops_status opsi_place_packed(char **start, char *memory, size_t bytes, const struct argument *source);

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
