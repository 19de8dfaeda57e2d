/* Contract: what a backend provides, and the handle that it fills in. */
#ifndef OPS_DISPATCH_CORE_BACKEND_H
#define OPS_DISPATCH_CORE_BACKEND_H

#include "dispatch/core/bundle.h"
#include "dispatch/core/report.h"
#include "dispatch/core/settings.h"

struct ops_handle {
    const struct backend *backend;
    struct settings settings;
    bool reports_calls; /* even those that succeed: to the trace, or to a recorder */
    void *state;        /* this and the rest are set by the backend's open */
    size_t workspace_size;
    uint32_t layout; /* names the packed layout: even, not 0, and equal where handles can share weights */
    char description[512];
};

enum { PACKED_ALIGNMENT = 256 };

/* How a backend solves one family of problems. Planning decides and running computes, so a plan can be kept
 * with its problem, and run many times on the context that it was made for. It is a value: it never points
 * into itself, the problem or the stack. */
struct solver {
    size_t plan_size;
    /* Touches no tensor. It may rewrite the problem as an equivalent one, such as its transpose. */
    ops_status (*plan)(const ops_context *ctx, struct problem *problem, void *plan);
    /* Names what it ran through opsi_set_path. */
    ops_status (*run)(const ops_context *ctx, const struct problem *problem, const void *plan);
    /* Names what it means to run. */
    const char *(*path)(const ops_context *ctx, const void *plan);
};

/* How a device takes a whole run of a graph at once. What the solvers run on the context between begin and
 * end is captured and not done. */
struct replayer {
    ops_status (*begin)(ops_context *ctx); /* changes its stream */
    /* Captures nothing unless the status of that work, which it returns, is OPS_OK. */
    ops_status (*end)(const ops_context *ctx, ops_status status, void **capture);
    /* If it cannot, the steps are to be run one by one. Either way they start after all earlier work. */
    ops_status (*replay)(const ops_context *ctx, void *capture, bool *replayed);
    void (*destroy)(const ops_context *ctx, void *capture);
};

/* Each function that fails says why through opsi_fail. */
struct backend {
    ops_device device;
    bool runs_at_once;                      /* and on host memory, so indices can be checked first */
    ops_status (*open)(ops_handle *handle); /* a failure leaves nothing to close */
    void (*close)(ops_handle *handle);

    const struct solver *solver[FAMILY_COUNT]; /* NULL for a family that is not built */
    const struct bundler *bundler;             /* these two are for graphs, and may be NULL */
    const struct replayer *replayer;
    void (*keep_awake)(const ops_handle *handle, bool awake); /* its threads, around a run; may be NULL */

    /* These surround solvers, to make the device current and put the caller's back. NULL on the host. */
    ops_status (*enter)(const ops_context *ctx, bool *switched);
    ops_status (*leave)(const ops_context *ctx, bool switched, ops_status status);

    /* b is k by n and not empty. pack fills packed_size bytes at PACKED_ALIGNMENT, and waits until it has. */
    int64_t (*packed_size)(const ops_handle *handle, int32_t dtype, int64_t k, int64_t n);
    ops_status (*pack)(const ops_context *ctx, void *packed, const struct operand *b, int64_t k, int64_t n);

    /* The same for filters that are not empty. The conv has no x, and so no pixels and no padding. */
    int64_t (*packed_filters_size)(const ops_handle *handle, const struct conv *conv);
    ops_status (*pack_filters)(const ops_context *ctx, void *packed, const struct conv *conv);

    /* Sizes are never 0, nor pointers NULL. */
    ops_status (*alloc)(ops_handle *handle, void **memory, size_t size);
    void (*free)(ops_handle *handle, void *memory);
    ops_status (*upload)(const ops_context *ctx, void *device, const void *host, size_t size);
    ops_status (*download)(const ops_context *ctx, void *host, const void *device, size_t size);

    /* NULL where operators finish before they return. */
    ops_status (*sync)(const ops_context *ctx);
    ops_status (*stream_create)(ops_handle *handle, ops_stream *stream);
    void (*stream_destroy)(ops_handle *handle, ops_stream stream);

    /* NULL but in a graph's recorder, which is told of each call as it ends. */
    void (*note_call)(ops_handle *handle, const char *function, ops_status status, const ops_tensor *out);
};

static inline bool is_recorder(const ops_handle *handle)
{
    return handle && handle->backend->note_call;
}

/* The part of a workspace that starts at a multiple of a power of two. */
static inline ops_workspace aligned_part(ops_workspace workspace, size_t alignment)
{
    const size_t skipped = -(uintptr_t)workspace.data & (alignment - 1);
    if (workspace.size <= skipped)
        return (ops_workspace){NULL, 0};
    return (ops_workspace){(char *)workspace.data + skipped, workspace.size - skipped};
}

/* Appends to the handle's description. */
void opsi_describe(ops_handle *handle, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Host memory through the caller's hooks. The alignment is a power of two. */
ops_status opsi_host_alloc(const struct settings *settings, void **memory, size_t size, size_t alignment);
void opsi_host_free(const struct settings *settings, void *memory);

#endif
