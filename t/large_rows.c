/* An output larger than the CPU's caches is stored around them, and in another order. Its tokens repeat here,
 * so it must repeat the bits of a small call, which t/rows.c judges. */
#include "support/array.h"

#include <string.h>

enum { PERIOD = 7, LARGE_BYTES = 17 << 20 };

static const struct large_case {
    enum { SOFTMAX_OF, LOG_SOFTMAX_OF, RMS_NORM_OF, LAYER_NORM_OF, ROPE_OF } op;
    ops_dtype in, out;
    int64_t heads, length;
} cases[] = {
    {SOFTMAX_OF, OPS_F32, OPS_F32, 3, 200},     {SOFTMAX_OF, OPS_F32, OPS_F32, 3, 1001},
    {SOFTMAX_OF, OPS_F32, OPS_BF16, 3, 4096},   {SOFTMAX_OF, OPS_F32, OPS_F16, 3, 4160},
    {SOFTMAX_OF, OPS_F16, OPS_F16, 3, 96},      {SOFTMAX_OF, OPS_F64, OPS_F64, 3, 48},
    {LOG_SOFTMAX_OF, OPS_F32, OPS_F32, 3, 112}, {LOG_SOFTMAX_OF, OPS_F32, OPS_F32, 3, 5000},
    {RMS_NORM_OF, OPS_BF16, OPS_BF16, 3, 2048}, {LAYER_NORM_OF, OPS_F32, OPS_F32, 3, 777},
    {ROPE_OF, OPS_F32, OPS_F32, 3, 128},        {ROPE_OF, OPS_F16, OPS_F16, 3, 192},
    {ROPE_OF, OPS_F32, OPS_F16, 6, 128},        {ROPE_OF, OPS_F16, OPS_F16, 2, 128},
    {ROPE_OF, OPS_BF16, OPS_BF16, 4, 192},
};

struct inputs {
    struct array *x, *angles, *positions;
};

static ops_status run_case(const struct target *t, const struct large_case *c, const struct inputs *in,
                           void *to, int64_t periods)
{
    const int64_t shape[] = {periods, PERIOD, c->heads, c->length};
    const ops_tensor out = ops_dense(to, c->out, 4, shape), x = ops_broadcast(array_on(in->x, t), 4, shape);
    const ops_tensor angles = array_on(in->angles, t);
    const unsigned flags = c->in == OPS_F64 ? 0 : OPS_REPRODUCIBLE;
    switch (c->op) {
    case SOFTMAX_OF: return ops_softmax(&t->ctx, out, x, flags);
    case LOG_SOFTMAX_OF: return ops_log_softmax(&t->ctx, out, x, flags);
    case RMS_NORM_OF: return ops_rms_norm(&t->ctx, out, x, ops_none(), 1e-5, flags);
    case LAYER_NORM_OF: return ops_layer_norm(&t->ctx, out, x, ops_none(), ops_none(), 1e-5, flags);
    default: return ops_rope(&t->ctx, out, x, angles, angles, array_on(in->positions, t), flags);
    }
}

static void check_case(const struct large_case *c, char *got)
{
    const size_t period = ops_bytes(c->out, c->length * c->heads * PERIOD), periods = LARGE_BYTES / period;
    const size_t large = periods * period;
    const struct inputs in = {
        array_new(c->in, SHAPE(PERIOD, c->heads, c->length), DENSE, REALS),
        array_new(OPS_F32, SHAPE(PERIOD, 64), DENSE, REALS),
        array_of_integers(OPS_I32, SHAPE(PERIOD, 1), DENSE, (const int64_t[]){3, 1, 4, 0, 5, 2, 6}),
    };
    FOR_EACH_TARGET(t) {
        void *memory;
        must(ops_alloc(t->ctx.handle, &memory, large + period));
        must(ops_upload(&t->ctx, memory, memset(got, 0xFF, large + period), large + period));
        CHECK_OK(run_case(t, c, &in, memory, (int64_t)periods));
        CHECK_OK(run_case(t, c, &in, (char *)memory + large, 1));
        must(ops_download(&t->ctx, got, memory, large + period));
        CHECK(memcmp(got, got + period, large) == 0);
        ops_free(t->ctx.handle, memory);
    }
}

static void a_large_output_repeats_a_small_one(void)
{
    char *const got = temporary(2 * (size_t)LARGE_BYTES);
    for (int i = 0; i < COUNT(cases); i++) {
        describe_case("case %d", i);
        if (affordable(LARGE_BYTES) && sampled())
            check_case(&cases[i], got);
    }
}

int main(void)
{
    RUN_ON_TARGETS(a_large_output_repeats_a_small_one);
    return finish_tests();
}
