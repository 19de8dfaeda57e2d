/* ops-file: reads GGUF and safetensors files as libops tensors. The manual starts at ops_file_open(3).
 * SPDX-License-Identifier: MIT */
#ifndef OPS_FILE_H
#define OPS_FILE_H

#include "ops.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ops_file ops_file;

ops_status ops_file_open(ops_file **file, const char *path); /* GGUF or safetensors, told by content */
void ops_file_close(ops_file *file);

/* ---- Tensors ---- */

int64_t ops_file_count(const ops_file *file);
const char *ops_file_name(const ops_file *file, int64_t index); /* NULL outside 0 to count - 1 */
int64_t ops_file_find(const ops_file *file, const char *name);  /* its index, or -1 */
/* What the file says of a tensor, as in "q4_k [576, 1536]", even if libops lacks its type. */
const char *ops_file_describe(const ops_file *file, int64_t index);

/* A constant view in host memory, shaped as PyTorch would, and good until the file is closed. */
ops_status ops_file_tensor(ops_file *file, const char *name, ops_tensor *tensor);
/* A constant copy on the context's device, in *memory, which the caller gives to ops_free. With OPS_TRANS_B,
 * an [N, K] matrix is packed for products that take that flag. */
ops_status ops_file_load(const ops_context *ctx, ops_tensor *tensor, void **memory, ops_file *file,
                         const char *name, unsigned flags);

/* ---- Metadata: each key has a list of values of one kind, and a single value is a list of one ---- */

typedef enum ops_value_kind {
    OPS_VALUE_NONE = 0,    /* there is no such key */
    OPS_VALUE_INTEGER = 1, /* booleans too */
    OPS_VALUE_REAL = 2,
    OPS_VALUE_STRING = 3,
    OPS_VALUE_NESTED = 4 /* lists, which cannot be read */
} ops_value_kind;

int64_t ops_file_key_count(const ops_file *file);
const char *ops_file_key(const ops_file *file, int64_t index); /* NULL outside 0 to count - 1 */
ops_value_kind ops_file_kind(const ops_file *file, const char *key);
int64_t ops_file_length(const ops_file *file, const char *key); /* how many values; 0 with no such key */

ops_status ops_file_integer(const ops_file *file, const char *key, int64_t index, int64_t *value);
ops_status ops_file_real(const ops_file *file, const char *key, int64_t index,
                         double *value); /* or integer */
/* The text has `size` bytes, need not end in a zero, and is good until the file is closed. */
ops_status ops_file_string(const ops_file *file, const char *key, int64_t index, const char **text,
                           size_t *size);

#ifdef __cplusplus
}
#endif

#endif
