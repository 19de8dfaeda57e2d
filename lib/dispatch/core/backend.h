/* Contract: what a backend provides, and the handle that it fills in. */
#ifndef OPS_DISPATCH_CORE_BACKEND_H
#define OPS_DISPATCH_CORE_BACKEND_H

#include "dispatch/core/problem.h"
#include "dispatch/core/report.h"
#include "dispatch/core/settings.h"

struct ops_handle {
    const struct backend *backend;
    struct settings settings;
    void *state; /* this and the rest are set by the backend's open */
    size_t workspace_size;
    uint32_t layout; /* names the packed layout: even, not 0, and equal where handles can share weights */
    char description[512];
};

enum { PACKED_ALIGNMENT = 256 };

/* Each function that fails says why through opsi_fail. */
struct backend {
    ops_device device;
    ops_status (*open)(ops_handle *handle); /* a failure leaves nothing to close */
    void (*close)(ops_handle *handle);

    /* These name what they ran through opsi_set_path. */
    ops_status (*product)(const ops_context *ctx, const struct product *product);
    ops_status (*map)(const ops_context *ctx, const struct map *map);

    /* b is k by n and not empty. pack fills packed_size bytes at PACKED_ALIGNMENT, and waits until it has. */
    int64_t (*packed_size)(const ops_handle *handle, int32_t dtype, int64_t k, int64_t n);
    ops_status (*pack)(const ops_context *ctx, void *packed, const struct operand *b, int64_t k, int64_t n);

    /* Sizes are never 0, nor pointers NULL. */
    ops_status (*alloc)(ops_handle *handle, void **memory, size_t size);
    void (*free)(ops_handle *handle, void *memory);
    ops_status (*upload)(const ops_context *ctx, void *device, const void *host, size_t size);
    ops_status (*download)(const ops_context *ctx, void *host, const void *device, size_t size);

    /* NULL where operators finish before they return. */
    ops_status (*sync)(const ops_context *ctx);
    ops_status (*stream_create)(ops_handle *handle, ops_stream *stream);
    void (*stream_destroy)(ops_handle *handle, ops_stream stream);
};

/* Appends to the handle's description. */
void opsi_describe(ops_handle *handle, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Host memory through the caller's hooks. The alignment is a power of two. */
ops_status opsi_host_alloc(const struct settings *settings, void **memory, size_t size, size_t alignment);
void opsi_host_free(const struct settings *settings, void *memory);

#endif
