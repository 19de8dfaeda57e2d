/* Contract: the safetensors reader. */
#ifndef OPS_FILE_SAFETENSORS_H
#define OPS_FILE_SAFETENSORS_H

#include "file/contents.h"

/* Adds a part's tensors, and its keys if no earlier part had any. */
ops_status opsi_file_read_safetensors_part(ops_file *file, const struct part *part);

/* Reads the shards that the file's first part, an index, names. */
ops_status opsi_file_read_safetensors_index(ops_file *file);

#endif
