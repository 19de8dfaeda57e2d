/* Weights, which alone among tensors may be packed. */
#ifndef OPS_DISPATCH_PACK_H
#define OPS_DISPATCH_PACK_H

#include "dispatch/argument.h"

ops_status opsi_packed_check(const ops_handle *handle, struct argument *argument, const ops_tensor *tensor,
                             const char *name, bool transposed);

/* As check_argument, but also takes what ops_pack made for this handle and orientation. */
HOT_PATH ops_status check_weights(const ops_handle *handle, struct argument *argument,
                                  const ops_tensor *tensor, const char *name, bool transposed)
{
    return tensor->layout != 0 && tensor->rank == 2
               ? opsi_packed_check(handle, argument, tensor, name, transposed)
               : check_argument(argument, tensor, name);
}

#endif
