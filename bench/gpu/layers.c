/* The GPU benchmark's products. A series of calls rotates over many copies of the weights, so none is in
 * cache. */
#include "gpu.h"

#include "kit/families.h"
#include "kit/families/product.h"
#include "kit/layers.h"

#include <stdio.h>

enum { MIN_CALLS = 20, MIN_LARGE_CALLS = 4, LARGE_M = 1024, OPERAND_ALIGNMENT = 256 };

static const ops_dtype dtypes[] = {OPS_BF16, OPS_F16, OPS_F32};

/* Against the last two, ours is fused with GELU_AND_RESIDUAL. */
enum rival { CUBLAS, PLAIN_PRODUCT, TWO_CALLS };

/* What stays the same over a list of layers. */
struct group {
    const char *section;
    bool alone;
    ops_dtype type, weight_type;
    unsigned flags; /* OPS_FAST_MATH or OPS_REPRODUCIBLE */
    enum rival rival;
    bool k_major;  /* W is [k, n] */
    bool variable; /* the weights are not OPS_CONSTANT */
    bool packed, without_vendor;
    bool on_host; /* the host's time is wanted */
};

#define ROWS(...) ((const int64_t[]){__VA_ARGS__, 0})
#define LAYER(n, k) ((const struct layer[]){COLD_WEIGHTS(n, k), {0}})

static struct trial ours, theirs;
static struct peer *peer;

static void call_ours(int64_t number)
{
    trial_call(&ours, number);
}

static void call_peer(int64_t number)
{
    peer_run(peer, trial_operands(&theirs, number));
}

static void call_plain(int64_t number)
{
    trial_call(&theirs, number);
}

static void call_twice(int64_t number)
{
    const struct operands *const o = trial_operands(&theirs, number);
    must(ops_linear(&device.ctx, o->out, o->in[0], o->in[WEIGHTS], o->in[BIAS], theirs.work.flags));
    must(ops_map(&device.ctx, o->out, o->expr, (ops_tensor[]){o->out, o->in[RESIDUAL]}, 2, 0));
}

static struct work fused_or_not(struct work work, bool fused)
{
    work.op = op_named(fused ? "linear_map" : "linear");
    work.expression = fused ? GELU_AND_RESIDUAL : NULL;
    return work;
}

/* Returns its call, or NULL if it cannot run. A rival may round twice; ours may not. */
static series *prepare_rival(enum rival rival, struct work work)
{
    /* cuBLAS has no mixed or quantised product, so it gets both factors in 16 bits. */
    if (work.type != work.weight_type)
        work.type = work.out_type = work.weight_type =
            is_quantised(work.weight_type) ? OPS_BF16 : work.weight_type;
    work.packed = false;
    if (!place(&theirs, fused_or_not(work, rival == TWO_CALLS), &device.ctx))
        return NULL;
    series *const call = rival == CUBLAS ? call_peer : rival == TWO_CALLS ? call_twice : call_plain;
    peer = rival == CUBLAS ? peer_plan(&theirs) : NULL;
    const int64_t faults = trial_faults(&theirs, call);
    if (faults > 0 && peer)
        printf("# on the next row, cuBLASLt has %lld outputs outside the bound\n", (long long)faults);
    return call;
}

static struct times time_row(const struct group *group, series *rival)
{
    if (group->on_host) {
        const double our_time = host_microseconds(call_ours);
        return (struct times){our_time, rival ? host_microseconds(rival) : 0};
    }
    const int fewest = ours.work.shape.size[0] >= LARGE_M ? MIN_LARGE_CALLS : MIN_CALLS;
    return race_graphs(call_ours, rival, (int)round_up(fewest, ours.weights.count));
}

static void run_row(const struct group *group, int64_t m, const struct layer *layer)
{
    const struct work work = settled((struct work){.shape = SHAPE(m, layer->n, layer->k),
                                                   .type = group->type,
                                                   .weight_type = group->weight_type,
                                                   .flags = group->flags | (group->k_major ? 0 : OPS_TRANS_B),
                                                   .packed = group->packed,
                                                   .constant = !group->variable,
                                                   .cold = layer->cold});
    start_row(OPERAND_ALIGNMENT);
    if (cuts_a_block(work.weight_type, layer->k) ||
        !place(&ours, fused_or_not(work, group->rival != CUBLAS),
               group->without_vendor ? &device.without_vendor : &device.ctx))
        return;
    series *const rival = group->alone ? NULL : prepare_rival(group->rival, work);
    MUST(trial_faults(&ours, call_ours));
    const char *const path = ops_last_path();

    const struct times times = time_row(group, rival);
    const struct operands *const o = &ours.operands;
    const double bytes = bytes_in(o->out) + bytes_in(o->in[0]) + bytes_in(o->in[WEIGHTS]);
    char types[32];
    snprintf(types, sizeof types, work.type != work.weight_type ? "%s*%s" : "%s", dtype_name(work.type),
             dtype_name(work.weight_type));
    report(group->section, types, work.shape.size, times.ours, times.theirs, group->on_host ? 0 : bytes,
           path);
    if (peer)
        peer_free(peer);
    peer = NULL;
}

static void run(struct group group, const int64_t *rows, const struct layer *layers)
{
    for (; *rows; rows++)
        for (const struct layer *layer = layers; layer->n; layer++)
            run_row(&group, *rows, layer);
}

void bench_few_rows(bool alone)
{
    for (int i = 0; i < COUNT(dtypes); i++) {
        run((struct group){"constant", alone, .type = dtypes[i]}, ROWS(1, 2, 4, 8, 16), model_layers);
        run((struct group){"variable", alone, dtypes[i], .variable = true}, ROWS(1), model_layers);
    }
}

void bench_many_rows(bool alone)
{
    for (int i = 0; i < COUNT(dtypes); i++)
        run((struct group){"constant", alone, .type = dtypes[i]}, ROWS(17, 32, 64, 128, 256, 512, 1024, 4096),
            model_layers);
}

void bench_variants(bool alone)
{
    run((struct group){"k-major", alone, OPS_BF16, .k_major = true}, ROWS(1, 4, 16), model_layers);
    run((struct group){"k-major", alone, OPS_F32, .k_major = true}, ROWS(1, 4, 16), model_layers);
    run((struct group){"mixed", alone, OPS_F32, .weight_type = OPS_BF16}, ROWS(1, 4, 16), model_layers);
    for (int64_t m = 1; m <= 512; m *= 8) {
        run((struct group){"other", alone, .type = OPS_BF16}, ROWS(m), other_layers);
        run((struct group){"other", alone, .type = OPS_F32}, ROWS(m), other_layers);
    }
    static const struct layer odd_pitches[] = {COLD_WEIGHTS(3001, 1027), COLD_WEIGHTS(4099, 4099), {0}};
    run((struct group){"other", alone, .type = OPS_BF16}, ROWS(16, 32), odd_pitches);
    run((struct group){"other", alone, .type = OPS_BF16}, ROWS(12), LAYER(5632, 2048));
}

void bench_fused(bool alone)
{
    run((struct group){"fused-vs-plain", alone, OPS_BF16, .rival = PLAIN_PRODUCT}, ROWS(1, 16), model_layers);
    run((struct group){"fused-vs-plain", alone, OPS_F32, .rival = PLAIN_PRODUCT}, ROWS(1, 16), model_layers);
    run((struct group){"fused-vs-two-calls", alone, OPS_BF16, .rival = TWO_CALLS}, ROWS(64, 512, 4096),
        model_layers);
}

/* Every type on one layer, and those that fill most files on them all. */
void bench_quantised(bool alone)
{
    static const ops_dtype common[] = {OPS_Q4_K, OPS_Q6_K, OPS_Q4_0, OPS_Q8_0};
    const struct layer *const large = LAYER(14336, 4096);
    FOR_EACH_TYPE(weights, is_quantised)
        run((struct group){"formats", alone, OPS_BF16, weights, .flags = OPS_FAST_MATH}, ROWS(1), large);
    for (int i = 0; i < COUNT(common); i++) {
        struct group fast = {"quantised-fast-math", alone, OPS_BF16, common[i], .flags = OPS_FAST_MATH};
        if (!is_built(common[i]))
            continue;
        run(fast, ROWS(1, 4, 512), model_layers);
        fast.type = OPS_F32;
        run(fast, ROWS(1, 4), model_layers);
        run((struct group){"quantised", alone, OPS_BF16, .weight_type = common[i]}, ROWS(1, 4, 64, 512),
            model_layers);
        run((struct group){"quantised", alone, OPS_F32, .weight_type = common[i]}, ROWS(1, 4, 64), large);
    }
}

void bench_reproducible(bool alone)
{
    run((struct group){"reproducible", alone, OPS_F32, .flags = OPS_REPRODUCIBLE, .packed = true},
        ROWS(1, 4, 16, 32, 64, 128, 256, 512, 4096), model_layers);
}

void bench_without_vendor(bool alone)
{
    for (int i = 0; i < COUNT(dtypes); i++)
        run((struct group){"no-vendor", alone, dtypes[i], .without_vendor = true}, ROWS(4096),
            LAYER(4096, 4096));
}

void bench_host(bool alone)
{
    const struct group bf16 = {"host", alone, OPS_BF16, .on_host = true};
    run(bf16, ROWS(1), LAYER(576, 576));
    run(bf16, ROWS(16), LAYER(4096, 4096));
    run((struct group){"host", alone, OPS_F32, .on_host = true}, ROWS(16), LAYER(2048, 2048));
    run(bf16, ROWS(1024), LAYER(576, 576));
}
