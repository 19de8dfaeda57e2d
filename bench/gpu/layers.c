/* The GPU benchmark's products. A series of calls rotates over many copies of the weights, so none is in
 * cache. */
#include "gpu.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { ROTATED_BYTES = 600 << 20, MIN_CALLS = 20, MIN_LARGE_CALLS = 4, LARGE_M = 1024 };

static const struct shape {
    int64_t n, k;
} shapes[] = {{576, 576},   {1536, 576},  {3072, 768},   {768, 3072},   {2048, 2048},
              {8192, 2048}, {4096, 4096}, {14336, 4096}, {4096, 14336}, {50257, 768}},
  other_shapes[] = {{1000, 1000}, {5120, 1280}, {1024, 8192}, {11008, 4096}, {3001, 1027}, {256, 16384}};

static const ops_dtype dtypes[] = {OPS_BF16, OPS_F16, OPS_F32};

/* One side of a comparison. */
struct side {
    const ops_context *ctx;
    struct layer layer;
    struct peer *peer; /* NULL for libops */
    bool variable;     /* the weights are not OPS_CONSTANT */
    bool apart;        /* the expression is a call of its own */
    ops_tensor packed; /* the first copy, if they are packed */
    size_t copy_bytes;
    int copies;
    ops_expr expr;
};

static void call(void *state, int index)
{
    const struct side *side = state;
    struct layer l = side->layer;
    l.weights = (const char *)l.weights + (size_t)(index % side->copies) * side->copy_bytes;
    if (side->peer) {
        peer_run(side->peer, side->ctx->stream.native, &l);
        return;
    }
    const ops_tensor y = ops_matrix(l.y, l.dtype, l.m, l.n);
    const ops_tensor x = ops_matrix(l.x, l.dtype, l.m, l.k);
    const ops_tensor bias = ops_vector(l.bias, l.dtype, l.n);
    const ops_tensor inputs[] = {y, ops_matrix(l.residual, l.dtype, l.m, l.n)};
    const unsigned flags = l.flags | (l.k_major ? 0 : OPS_TRANS_B);
    ops_tensor weights = ops_matrix(l.weights, l.weight_type, l.k_major ? l.k : l.n, l.k_major ? l.n : l.k);
    weights.flags = side->variable ? 0 : OPS_CONSTANT;
    if (side->packed.data) {
        weights = side->packed;
        weights.data = (char *)weights.data + (size_t)(index % side->copies) * side->copy_bytes;
    }
    if (l.residual && !side->apart)
        MUST(ops_linear_map(side->ctx, y, x, weights, bias, &side->expr, &inputs[1], 1, flags));
    else
        MUST(ops_linear(side->ctx, y, x, weights, bias, flags));
    if (side->apart)
        MUST(ops_map(side->ctx, y, &side->expr, inputs, 2, 0));
}

static size_t aligned_bytes(ops_dtype dtype, int64_t count)
{
    return (bytes_of(dtype, count) + 255) / 256 * 256;
}

static void *take_random(const struct bench *bench, char **arena, ops_dtype dtype, int64_t count, float scale)
{
    char *taken = *arena;
    *arena += aligned_bytes(dtype, count);
    fill_random(bench->ctx.stream.native, taken, dtype, (size_t)count, scale);
    return taken;
}

/* Every copy gets the bytes of the first, so that each call of a series has weights of its own. */
static void repeat(const struct side *side, char **arena, const void *first)
{
    cudaStream_t stream = side->ctx->stream.native;
    for (int made = 1; made < side->copies; made *= 2) {
        const int more = made < side->copies - made ? made : side->copies - made;
        MUST(cudaMemcpyAsync((char *)first + (size_t)made * side->copy_bytes, first,
                             (size_t)more * side->copy_bytes, cudaMemcpyDeviceToDevice, stream));
    }
    MUST(cudaStreamSynchronize(stream)); /* from here on, they are constant */
    *arena = (char *)first + (size_t)side->copies * side->copy_bytes;
}

static void pack(struct side *side, char **arena)
{
    const struct layer *l = &side->layer;
    const ops_tensor weights = ops_matrix(l->weights, l->weight_type, l->n, l->k);
    size_t size = 0;
    MUST(ops_pack_size(side->ctx->handle, &size, weights, OPS_TRANS_B));
    MUST(ops_pack(side->ctx, &side->packed, *arena, size, weights, OPS_TRANS_B));
    side->copy_bytes = (size + 255) / 256 * 256;
    repeat(side, arena, side->packed.data);
}

static struct side make_side(const struct bench *bench, char **arena, struct layer layer, bool residual)
{
    struct side side = {.ctx = &bench->ctx, .layer = layer};
    side.copy_bytes = aligned_bytes(layer.weight_type, layer.n * layer.k);
    side.copies = (int)((ROTATED_BYTES + side.copy_bytes - 1) / side.copy_bytes);
    side.layer.weights =
        take_random(bench, arena, layer.weight_type, layer.n * layer.k, 3 / sqrtf((float)layer.k));
    repeat(&side, arena, side.layer.weights);
    side.layer.x = take_random(bench, arena, layer.dtype, layer.m * layer.k, 1);
    side.layer.y = take_random(bench, arena, layer.dtype, layer.m * layer.n, 1);
    side.layer.bias = take_random(bench, arena, layer.dtype, layer.n, 1);
    if (residual)
        side.layer.residual = take_random(bench, arena, layer.dtype, layer.m * layer.n, 1);
    MUST(ops_expr_parse(&side.expr, "gelu(x0) + x1"));
    return side;
}

static unsigned faults_of(struct side *side)
{
    const struct layer *l = &side->layer;
    MUST(cudaMemsetAsync(l->y, 0xFF, bytes_of(l->dtype, l->m * l->n), side->ctx->stream.native));
    call(side, 0);
    return layer_faults(side->ctx->stream.native, l);
}

struct types {
    char text[16];
};

static struct types types_of(const struct layer *l)
{
    struct types types;
    const bool mixed = l->weight_type && l->weight_type != l->dtype;
    snprintf(types.text, sizeof types.text, mixed ? "%s*%s" : "%s", type_name(l->dtype),
             type_name(l->weight_type));
    return types;
}

/* The other side may round twice; ours may not. Without another side, ours runs alone. */
static void compare(const char *section, struct side *ours, struct side *theirs)
{
    const struct layer *l = &ours->layer;
    const int fewest = l->m >= LARGE_M ? MIN_LARGE_CALLS : MIN_CALLS;
    const int calls = (fewest + ours->copies - 1) / ours->copies * ours->copies;
    const unsigned their_faults = theirs ? faults_of(theirs) : 0;
    if (their_faults != 0 && theirs->peer)
        printf("# on the next row, cuBLASLt has %u outputs outside the bound\n", their_faults);
    MUST(faults_of(ours));
    const char *path = ops_last_path();

    struct contender contenders[] = {{call, ours, 0}, {call, theirs, 0}};
    race(ours->ctx->stream.native, contenders, theirs ? 2 : 1, calls);
    const double bytes =
        (double)(bytes_of(l->dtype, l->m * (l->n + l->k)) + bytes_of(l->weight_type, l->n * l->k));
    report(section, types_of(l).text, (const int64_t[]){l->m, l->n, l->k}, contenders[0].microseconds,
           contenders[1].microseconds, bytes, path);
}

enum rival { CUBLAS, PLAIN_PRODUCT, TWO_CALLS };

/* What stays the same over a list of shapes. */
struct group {
    const char *section;
    struct layer layer;
    enum rival rival;
    bool variable, packed, without_vendor;
};

static void run_row(const struct bench *bench, struct group group, struct shape shape)
{
    char *arena = bench->arena;
    struct layer layer = group.layer;
    layer.n = shape.n;
    layer.k = shape.k;
    layer.weight_type = layer.weight_type ? layer.weight_type : layer.dtype;
    struct side ours = make_side(bench, &arena, layer, group.rival != CUBLAS);
    struct side theirs = ours;
    if (group.packed)
        pack(&ours, &arena);
    ours.variable = group.variable;
    ours.ctx = group.without_vendor ? &bench->without_vendor : &bench->ctx;
    if (bench->alone) {
        compare(group.section, &ours, NULL);
        return;
    }
    if (layer.dtype != layer.weight_type) {
        /* cuBLAS has no mixed or quantised product, so it gets both factors in 16 bits. */
        layer.dtype = layer.weight_type = layer.weight_type >= OPS_I8 ? OPS_BF16 : layer.weight_type;
        theirs = make_side(bench, &arena, layer, false);
    }
    theirs.peer = group.rival == CUBLAS ? peer_plan(&theirs.layer) : NULL;
    theirs.apart = group.rival == TWO_CALLS;
    if (group.rival == PLAIN_PRODUCT)
        theirs.layer.residual = NULL;
    compare(group.section, &ours, &theirs);
    if (theirs.peer)
        peer_free(theirs.peer);
}

static void run_group(const struct bench *bench, struct group group, const struct shape *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        run_row(bench, group, list[i]);
}

static void run_rows(const struct bench *bench, struct group group, const int64_t *rows)
{
    for (; *rows; rows++) {
        group.layer.m = *rows;
        run_group(bench, group, shapes, COUNT(shapes));
    }
}

void bench_few_rows(const struct bench *bench)
{
    for (size_t i = 0; i < COUNT(dtypes); i++) {
        run_rows(bench, (struct group){"constant", .layer = {.dtype = dtypes[i]}},
                 (const int64_t[]){1, 2, 4, 8, 16, 0});
        run_rows(bench, (struct group){"variable", .layer = {.dtype = dtypes[i]}, .variable = true},
                 (const int64_t[]){1, 0});
    }
}

void bench_many_rows(const struct bench *bench)
{
    static const int64_t rows[] = {17, 32, 64, 128, 256, 512, 1024, 4096, 0};
    for (size_t i = 0; i < COUNT(dtypes); i++)
        run_rows(bench, (struct group){"constant", .layer = {.dtype = dtypes[i]}}, rows);
}

void bench_variants(const struct bench *bench)
{
    static const int64_t rows[] = {1, 4, 16, 0};
    run_rows(bench, (struct group){"k-major", .layer = {.dtype = OPS_BF16, .k_major = true}}, rows);
    run_rows(bench, (struct group){"k-major", .layer = {.dtype = OPS_F32, .k_major = true}}, rows);
    run_rows(bench, (struct group){"mixed", .layer = {.dtype = OPS_F32, .weight_type = OPS_BF16}}, rows);
    for (int64_t m = 1; m <= 512; m *= 8) {
        run_group(bench, (struct group){"other", .layer = {.dtype = OPS_BF16, .m = m}}, other_shapes,
                  COUNT(other_shapes));
        run_group(bench, (struct group){"other", .layer = {.dtype = OPS_F32, .m = m}}, other_shapes,
                  COUNT(other_shapes));
    }
}

void bench_fused(const struct bench *bench)
{
    static const int64_t few[] = {1, 16, 0};
    static const int64_t many[] = {64, 512, 4096, 0};
    run_rows(bench, (struct group){"fused-vs-plain", .layer = {.dtype = OPS_BF16}, .rival = PLAIN_PRODUCT},
             few);
    run_rows(bench, (struct group){"fused-vs-plain", .layer = {.dtype = OPS_F32}, .rival = PLAIN_PRODUCT},
             few);
    run_rows(bench, (struct group){"fused-vs-two-calls", .layer = {.dtype = OPS_BF16}, .rival = TWO_CALLS},
             many);
}

void bench_quantised(const struct bench *bench)
{
    static const int64_t rows[] = {1, 4, 16, 64, 512};
    static const struct shape largest = {14336, 4096};
    for (ops_dtype weights = OPS_I8; weights <= OPS_Q4_0; weights++) {
        struct group group = {"quantised", .layer = {OPS_BF16, weights}};
        run_rows(bench, group, (const int64_t[]){1, 4, 0});
        for (size_t i = 0; i < COUNT(rows); i++) {
            group.layer = (struct layer){OPS_BF16, weights, .m = rows[i]};
            if (rows[i] > 4)
                run_row(bench, group, largest);
            group.layer.dtype = OPS_F32;
            run_row(bench, group, largest);
        }
        run_rows(bench,
                 (struct group){"quantised-fast-math", .layer = {OPS_BF16, weights, .flags = OPS_FAST_MATH}},
                 (const int64_t[]){512, 0});
    }
}

void bench_reproducible(const struct bench *bench)
{
    run_rows(bench,
             (struct group){"reproducible", .layer = {OPS_F32, .flags = OPS_REPRODUCIBLE}, .packed = true},
             (const int64_t[]){1, 4, 16, 32, 64, 128, 256, 512, 4096, 0});
}

void bench_without_vendor(const struct bench *bench)
{
    for (size_t i = 0; i < COUNT(dtypes); i++)
        run_row(bench,
                (struct group){"no-vendor", .layer = {.dtype = dtypes[i], .m = 4096}, .without_vendor = true},
                (struct shape){4096, 4096});
}

void bench_host(const struct bench *bench)
{
    static const struct layer layers[] = {{OPS_BF16, OPS_BF16, .m = 1, .n = 576, .k = 576},
                                          {OPS_BF16, OPS_BF16, .m = 16, .n = 4096, .k = 4096},
                                          {OPS_F32, OPS_F32, .m = 16, .n = 2048, .k = 2048},
                                          {OPS_BF16, OPS_BF16, .m = 1024, .n = 576, .k = 576}};
    for (size_t i = 0; i < COUNT(layers); i++) {
        char *arena = bench->arena;
        const struct layer *l = &layers[i];
        struct side ours = make_side(bench, &arena, *l, false);
        struct side theirs = ours;
        theirs.peer = bench->alone ? NULL : peer_plan(&theirs.layer);
        MUST(faults_of(&ours));
        const double our_time =
            host_microseconds(bench->ctx.stream.native, &(struct contender){call, &ours, 0});
        const double their_time =
            bench->alone ? 0
                         : host_microseconds(bench->ctx.stream.native, &(struct contender){call, &theirs, 0});
        report("host", type_name(l->dtype), (const int64_t[]){l->m, l->n, l->k}, our_time, their_time, 0,
               ops_last_path());
        if (theirs.peer)
            peer_free(theirs.peer);
    }
}
