/* Weights, which alone among tensors may be packed. */
#ifndef OPS_DISPATCH_PACK_H
#define OPS_DISPATCH_PACK_H

#include "dispatch/argument.h"

ops_status opsi_packed_check(const ops_handle *handle, struct argument *argument, const ops_tensor *tensor,
                             const char *name, bool transposed);

/* As opsi_argument_check, but also takes what ops_pack made for this handle and orientation. */
static inline ops_status check_weights(const ops_handle *handle, struct argument *argument,
                                       const ops_tensor *tensor, const char *name, bool transposed)
{
    return tensor->layout != 0 && tensor->rank == 2
               ? opsi_packed_check(handle, argument, tensor, name, transposed)
               : opsi_argument_check(argument, tensor, name);
}

#endif
