/* Contract: what a tensor's type and shape say of its bytes, and whether the file has those. */
#ifndef OPS_FILE_LAYOUT_H
#define OPS_FILE_LAYOUT_H

#include "file/contents.h"

/* The type that libops knows by this name, or 0. */
ops_dtype opsi_file_dtype(const char *name);

/* Given a tensor's type, sets its rank, shape, description and size. The size of an unknown type is 0. */
ops_status opsi_file_set_shape(ops_file *file, struct tensor *tensor, int rank, const uint64_t *sizes);

/* The tensors from `first` on are those of one part, and their offsets count from `data_start`. This makes
 * them count from the part's start, and checks that the tensors lie inside it and apart. */
ops_status opsi_file_place_tensors(ops_file *file, size_t first, uint64_t data_start);

#endif
