/* Contract: the GGUF reader. */
#ifndef OPS_FILE_GGUF_H
#define OPS_FILE_GGUF_H

#include "file/contents.h"

/* The keys that say how to read a file. Those that it lacks are left as they were. */
struct gguf_layout {
    int64_t alignment;
    int64_t part_number, part_count, model_tensor_count;
};

/* Adds a part's tensors, and its keys if it is the first. */
ops_status opsi_file_read_gguf_part(ops_file *file, const struct part *part, struct gguf_layout *layout);

/* Reads the file's first part, and any others that this calls for. */
ops_status opsi_file_read_gguf(ops_file *file);

#endif
