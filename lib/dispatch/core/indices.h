/* Tensors of indices: gather's and scatter's, positions, lengths and starts. */
#ifndef OPS_DISPATCH_CORE_INDICES_H
#define OPS_DISPATCH_CORE_INDICES_H

#include "dispatch/core/argument.h"

ops_status opsi_indices_check(struct argument *argument, const ops_tensor *tensor, const char *name);

/* The values that are legal, and for a message, why: "table has 4 rows". */
struct index_range {
    int64_t lowest, highest;
    const char *owner;
    int64_t count;
    const char *things;
};

/* Passes where the indices cannot be read in time. */
ops_status opsi_check_index_range(const ops_handle *handle, const struct argument *indices,
                                  struct index_range range);

#endif
