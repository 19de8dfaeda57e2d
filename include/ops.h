/* libops: the operators of a neural network, on an NVIDIA GPU or the CPU. The manual starts at ops(7).
 * SPDX-License-Identifier: MIT */
#ifndef OPS_H
#define OPS_H

#include <stddef.h>
#include <stdint.h>

#define OPS_VERSION_MAJOR 0
#define OPS_VERSION_MINOR 1
#define OPS_VERSION_PATCH 0

/* Tells GCC that a view helper does not read its data, which for an output is not initialised yet. */
#if defined(__GNUC__) && __GNUC__ >= 11 && !defined(__clang__)
#define OPS_UNREAD_DATA __attribute__((__access__(__none__, 1)))
#else
#define OPS_UNREAD_DATA
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum ops_status {
    OPS_OK = 0,
    OPS_ERR_ARGUMENT = 1,    /* null, overlap, wrong memory space, bad flag, bad expression */
    OPS_ERR_SHAPE = 2,       /* operands do not fit together, or a size overflows */
    OPS_ERR_UNSUPPORTED = 3, /* valid, but outside what the library offers */
    OPS_ERR_MEMORY = 4,
    OPS_ERR_UNAVAILABLE = 5, /* the device or vendor library asked for is not there */
    OPS_ERR_DEVICE = 6,
    OPS_ERR_FILE = 7 /* missing, unreadable or damaged */
} ops_status;

const char *ops_version(void);
const char *ops_status_string(ops_status status);
const char *ops_last_error(void); /* this thread's last failure, naming the argument and its value */
const char *ops_last_path(void);  /* what ran this thread's last operator: "openblas", "cublas", "cpu/..." */

/* ---- Handle, stream, workspace ---- */

typedef enum ops_device {
    OPS_DEVICE_AUTO = 0, /* CUDA if it works here, else the CPU */
    OPS_DEVICE_CPU = 1,
    OPS_DEVICE_CUDA = 2,
    OPS_DEVICE_REFERENCE = 3 /* the pthreads oracle */
} ops_device;

/* cuBLAS on the GPU, OpenBLAS on the CPU */
typedef enum ops_vendor {
    OPS_VENDOR_AUTO = 0,  /* where it is present and the faster */
    OPS_VENDOR_NEVER = 1, /* not even loaded */
    OPS_VENDOR_ALWAYS = 2 /* for every product it can take; an error if it is missing */
} ops_vendor;

typedef struct ops_config { /* zero is the default for every field */
    int32_t device;         /* ops_device; else the variable OPS_DEVICE=cpu|cuda[:N]|reference */
    int32_t device_index;
    int32_t vendor;  /* ops_vendor; else OPS_VENDOR=auto|never|always */
    int32_t threads; /* else OPS_THREADS; else the smaller of affinity mask and CPU quota */
    const char *isa; /* highest CPU kernel set to use; else OPS_ISA=generic|avx2|avx512|neon|... */
    void *user;      /* first argument of the three hooks */
    void *(*alloc)(void *user, size_t size, size_t alignment); /* host memory */
    void (*release)(void *user, void *memory);
    void (*parallel_for)(void *user, size_t count, void (*task)(void *arg, size_t index), void *arg);
    uint64_t reserved[8]; /* must be zero */
} ops_config;

typedef struct ops_handle ops_handle;
typedef struct ops_stream {
    void *native; /* a cudaStream_t; unused on the CPU */
} ops_stream;
typedef struct ops_workspace {
    void *data;
    size_t size;
} ops_workspace;
typedef struct ops_context {
    ops_handle *handle;
    ops_stream stream;
    ops_workspace workspace;
} ops_context;

ops_status ops_handle_create(ops_handle **handle, const ops_config *config);
void ops_handle_destroy(ops_handle *handle);
ops_device ops_handle_device(const ops_handle *handle);
const char *ops_handle_describe(const ops_handle *handle); /* what was picked, and why not the GPU */
size_t ops_workspace_size(const ops_handle *handle);       /* the size that gives full speed */
ops_status ops_stream_create(ops_handle *handle, ops_stream *stream);
void ops_stream_destroy(ops_handle *handle, ops_stream stream);

/* Handle, stream and full-speed workspace in one call. */
ops_status ops_open(ops_context *ctx, const ops_config *config);
void ops_close(ops_context *ctx);

/* ---- Memory on the handle's device, so that one program serves both ---- */

ops_status ops_alloc(ops_handle *handle, void **memory, size_t size);
void ops_free(ops_handle *handle, void *memory);
/* Both are done with the host memory when they return. */
ops_status ops_upload(const ops_context *ctx, void *dst, const void *host, size_t size);
ops_status ops_download(const ops_context *ctx, void *host, const void *src, size_t size);
ops_status ops_sync(const ops_context *ctx);

/* ---- Tensors: views that own nothing, passed by value ---- */

typedef enum ops_dtype {
    OPS_F32 = 1,
    OPS_F64 = 2,
    OPS_F16 = 3,
    OPS_BF16 = 4,
    OPS_I8 = 5,
    OPS_Q8_0 = 6,
    OPS_Q4_0 = 7,
    OPS_I32 = 8,
    OPS_I64 = 9,
    OPS_U8 = 10,
    OPS_Q4_1 = 11,
    OPS_Q5_0 = 12,
    OPS_Q5_1 = 13,
    OPS_Q2_K = 14,
    OPS_Q3_K = 15,
    OPS_Q4_K = 16,
    OPS_Q5_K = 17,
    OPS_Q6_K = 18,
    OPS_IQ4_NL = 19,
    OPS_IQ4_XS = 20
} ops_dtype;

const char *ops_dtype_name(ops_dtype dtype);
size_t ops_bytes(ops_dtype dtype, int64_t elements); /* 0 if that cuts a block */

enum { OPS_MAX_RANK = 6 };
enum { OPS_CONSTANT = 1 }; /* tensor flag: no work still in flight writes these elements */

typedef struct ops_tensor {
    void *data; /* element [0, ..., 0] */
    int32_t dtype;
    int32_t rank;
    uint32_t flags;
    uint32_t layout; /* 0 for a strided view; set by ops_pack and ops_pack_filters */
    int64_t shape[OPS_MAX_RANK];
    int64_t stride[OPS_MAX_RANK]; /* in elements; may be negative, or zero in an input */
} ops_tensor;

ops_tensor ops_none(void); /* all zero: an absent bias */
ops_tensor ops_vector(const void *data, ops_dtype dtype, int64_t size) OPS_UNREAD_DATA;
ops_tensor ops_matrix(const void *data, ops_dtype dtype, int64_t rows, int64_t columns) OPS_UNREAD_DATA;
ops_tensor ops_dense(const void *data, ops_dtype dtype, int rank, const int64_t *shape) OPS_UNREAD_DATA;
ops_tensor ops_transpose(ops_tensor t, int axis0, int axis1); /* a negative axis counts from the end */
ops_tensor ops_slice(ops_tensor t, int axis, int64_t start, int64_t count);
ops_tensor ops_reshape(ops_tensor t, int rank, const int64_t *shape); /* one size may be -1; never copies */
ops_tensor ops_permute(ops_tensor t, const int *axes);                /* new axis i is old axis axes[i] */
ops_tensor ops_select(ops_tensor t, int axis, int64_t index);         /* drops the axis */
ops_tensor ops_broadcast(ops_tensor t, int rank, const int64_t *shape);

/* ---- Element-wise expressions, such as "relu(p0 * x0 + x1)" ---- */

/* Plain data: copy it, share it, use it on any handle. It is not a file format. */
typedef struct ops_expr {
    uint64_t opaque[128];
} ops_expr;

ops_status ops_expr_parse(ops_expr *expr, const char *text);
ops_status ops_expr_set(ops_expr *expr, int parameter, double value);

/* ---- Operators: the output comes first ---- */

enum {
    OPS_TRANS_A = 1,       /* swap the last two axes of a */
    OPS_TRANS_B = 2,       /* the same for b: a PyTorch weight [N, K] takes this */
    OPS_FAST_MATH = 4,     /* may round operands: TF32, or activations to the weights' precision */
    OPS_REPRODUCIBLE = 8,  /* the same bits on every device, at every batch size */
    OPS_INTERLEAVED = 16,  /* rope pairs neighbours, not halves */
    OPS_CAUSAL = 32,       /* a query sees no later key */
    OPS_COUNT_PADDING = 64 /* a pool's mean counts its padding */
};

/* out = op(a) op(b) + bias */
ops_status ops_linear(const ops_context *ctx, ops_tensor out, ops_tensor a, ops_tensor b, ops_tensor bias,
                      unsigned flags);
/* out = expr(x0 = op(a) op(b) + bias, x1 = inputs[0], ...) */
ops_status ops_linear_map(const ops_context *ctx, ops_tensor out, ops_tensor a, ops_tensor b, ops_tensor bias,
                          const ops_expr *expr, const ops_tensor *inputs, int count, unsigned flags);
/* c = alpha op(a) op(b) + beta c */
ops_status ops_gemm(const ops_context *ctx, ops_tensor c, double alpha, ops_tensor a, ops_tensor b,
                    double beta, unsigned flags);
/* y = alpha op(a) x + beta y */
ops_status ops_gemv(const ops_context *ctx, ops_tensor y, double alpha, ops_tensor a, ops_tensor x,
                    double beta, unsigned flags);

/* With k on axis 1: gamma[k] x;  gamma[k] x + beta[k];  gamma[k] (x - beta[k]) */
ops_status ops_batch_k_scale(const ops_context *ctx, ops_tensor y, ops_tensor x, ops_tensor gamma);
ops_status ops_batch_k_scale_plus(const ops_context *ctx, ops_tensor y, ops_tensor x, ops_tensor gamma,
                                  ops_tensor beta);
ops_status ops_batch_k_minus_scale(const ops_context *ctx, ops_tensor y, ops_tensor x, ops_tensor gamma,
                                   ops_tensor beta);

/* out = expr(x0 = inputs[0], x1 = inputs[1], ...) */
ops_status ops_map(const ops_context *ctx, ops_tensor out, const ops_expr *expr, const ops_tensor *inputs,
                   int count, unsigned flags);
/* out = a + b */
ops_status ops_add(const ops_context *ctx, ops_tensor out, ops_tensor a, ops_tensor b);
/* out = in, across strides and types; this also quantises and dequantises */
ops_status ops_copy(const ops_context *ctx, ops_tensor out, ops_tensor in);

/* Lays b out once for this handle's kernels; *packed then stands in for b under the same OPS_TRANS_B. */
ops_status ops_pack_size(const ops_handle *handle, size_t *size, ops_tensor b, unsigned flags);
ops_status ops_pack(const ops_context *ctx, ops_tensor *packed, void *memory, size_t size, ops_tensor b,
                    unsigned flags);

/* ---- Reductions ---- */

typedef enum ops_reduction {
    OPS_REDUCE_SUM = 1,
    OPS_REDUCE_MEAN = 2,
    OPS_REDUCE_MAX = 3,
    OPS_REDUCE_MIN = 4
} ops_reduction;

/* Reduces expr(inputs) over the axes on which out has size 1. A NULL expr is x0. */
ops_status ops_reduce(const ops_context *ctx, ops_tensor out, ops_reduction how, const ops_expr *expr,
                      const ops_tensor *inputs, int count, unsigned flags);

/* These work along the last axis. gamma, beta and values may be ops_none(). */
ops_status ops_softmax(const ops_context *ctx, ops_tensor out, ops_tensor x, unsigned flags);
ops_status ops_log_softmax(const ops_context *ctx, ops_tensor out, ops_tensor x, unsigned flags);
ops_status ops_rms_norm(const ops_context *ctx, ops_tensor out, ops_tensor x, ops_tensor gamma,
                        double epsilon, unsigned flags);
ops_status ops_layer_norm(const ops_context *ctx, ops_tensor out, ops_tensor x, ops_tensor gamma,
                          ops_tensor beta, double epsilon, unsigned flags);
/* k is the last size of indices; with k = 1 this is argmax. */
ops_status ops_top_k(const ops_context *ctx, ops_tensor values, ops_tensor indices, ops_tensor x);

/* ---- Indexing along axis 0 ---- */

/* out[i..., rest...] = table[indices[i...], rest...] */
ops_status ops_gather(const ops_context *ctx, ops_tensor out, ops_tensor table, ops_tensor indices);
/* table[indices[i...], rest...] = rows[i..., rest...] */
ops_status ops_scatter(const ops_context *ctx, ops_tensor table, ops_tensor rows, ops_tensor indices);

/* ---- Attention ---- */

/* x is [..., size]; cosines and sines are [places, pairs]; positions broadcast to x's other axes. */
ops_status ops_rope(const ops_context *ctx, ops_tensor out, ops_tensor x, ops_tensor cosines,
                    ops_tensor sines, ops_tensor positions, unsigned flags);

typedef struct ops_attention_options { /* zero is the default for every field */
    double scale;                      /* else 1 / sqrt(size) */
    double soft_cap;                   /* score = cap tanh(score / cap) */
    int64_t window;                    /* a query sees the keys that are fewer than this many places away */
    ops_tensor bias;                   /* broadcasts to [batch, heads, queries, keys] */
    ops_tensor lengths;                /* integers, [batch] or [1]: the keys in use; else all */
    ops_tensor starts;                 /* the same: the first query's place; else length - queries */
    ops_tensor sinks;                  /* [heads]: one more score, whose value is zero */
    uint64_t reserved[8];              /* must be zero */
} ops_attention_options;

/* q [batch, heads, queries, size], k [batch, kv heads, keys, size], v [batch, kv heads, keys, value size],
 * out [batch, heads, queries, value size]. The batch axis may be left out, and options may be NULL. */
ops_status ops_attention(const ops_context *ctx, ops_tensor out, ops_tensor q, ops_tensor k, ops_tensor v,
                         const ops_attention_options *options, unsigned flags);

/* ---- Convolution ---- */

typedef struct ops_window {         /* height, then width; one spatial axis takes [0]; zero is the default */
    int64_t size[2];                /* of a pool; a convolution takes it from the filters */
    int64_t stride[2], dilation[2]; /* else 1 */
    int64_t pad_before[2], pad_after[2];
    int64_t groups;       /* of a convolution; else 1 */
    uint64_t reserved[5]; /* must be zero */
} ops_window;

/* x [N, C, H, W] or [N, C, L]; filters [F, C / groups, ...]; bias [F]. expr and inputs are as in
 * ops_linear_map, but expr may be NULL, and so may the window. */
ops_status ops_conv(const ops_context *ctx, ops_tensor out, ops_tensor x, ops_tensor filters, ops_tensor bias,
                    const ops_window *window, const ops_expr *expr, const ops_tensor *inputs, int count,
                    unsigned flags);
ops_status ops_pool(const ops_context *ctx, ops_tensor out, ops_reduction how, ops_tensor x,
                    const ops_window *window, unsigned flags);

/* *packed then stands in for the filters, under the same window and flags. Its size and form are not
 * promised. */
ops_status ops_pack_filters_size(const ops_handle *handle, size_t *size, ops_tensor filters,
                                 const ops_window *window, unsigned flags);
ops_status ops_pack_filters(const ops_context *ctx, ops_tensor *packed, void *memory, size_t size,
                            ops_tensor filters, const ops_window *window, unsigned flags);

/* ---- Graphs ---- */

typedef struct ops_graph ops_graph;

/* Until ops_graph_end, operators called on *recorder are checked and recorded, not run. */
ops_status ops_graph_begin(const ops_context *ctx, ops_graph **graph, ops_context *recorder);
ops_status ops_graph_end(ops_graph *graph);
/* ctx has the handle and workspace that the graph began with, and any stream. */
ops_status ops_graph_run(const ops_context *ctx, ops_graph *graph);
const char *ops_graph_describe(const ops_graph *graph); /* a line a step: its calls, and what runs them */
void ops_graph_destroy(ops_graph *graph);

#ifdef __cplusplus
}
#endif

#undef OPS_UNREAD_DATA

#endif
