/* Contract: what kind of file some bytes are. */
#ifndef OPS_FILE_FORMAT_H
#define OPS_FILE_FORMAT_H

#include "file/mapping.h"

enum format { FORMAT_GGUF, FORMAT_SAFETENSORS, FORMAT_JSON };

/* A safetensors file starts with the size of its header. */
enum { SAFETENSORS_SIZE_BYTES = 8 };

/* For any other file, these say what it seems to be. */
ops_status opsi_file_format(const struct mapping *mapping, enum format *format);
ops_status opsi_file_expect_format(const struct mapping *mapping, enum format expected);

#endif
