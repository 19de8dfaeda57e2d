/* Memory and streams: entries of the backend's table. */
#ifndef OPS_CUDA_RUNTIME_MEMORY_H
#define OPS_CUDA_RUNTIME_MEMORY_H

#include "cuda/runtime/gpu.h"

ops_status opsi_cuda_alloc(ops_handle *handle, void **memory, size_t size);
void opsi_cuda_free(ops_handle *handle, void *memory);
ops_status opsi_cuda_upload(const ops_context *ctx, void *device, const void *host, size_t size);
ops_status opsi_cuda_download(const ops_context *ctx, void *host, const void *device, size_t size);
ops_status opsi_cuda_sync(const ops_context *ctx);
ops_status opsi_cuda_stream_create(ops_handle *handle, ops_stream *stream);
void opsi_cuda_stream_destroy(ops_handle *handle, ops_stream stream);

#endif
