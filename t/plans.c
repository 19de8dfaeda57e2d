/* A problem and its plan are values: copies of them run later, and again, and give what a direct call would.
 */
#include "config.h"

#include "dispatch/core/backend.h"
#include "support/array.h"

#include <string.h>

static const struct backend *real;
static struct problem kept;
static void *kept_plan;

static ops_status keep(const ops_context *ctx, const struct problem *problem, const void *plan)
{
    (void)ctx;
    const size_t size = real->solver[problem->family]->plan_size;
    kept = *problem;
    kept_plan = memcpy(temporary(size + 1), plan, size);
    /* What pointed into the originals now finds nonsense. */
    memset((void *)(uintptr_t)problem, 0xA5, sizeof *problem);
    memset((void *)(uintptr_t)plan, 0xA5, size);
    return OPS_OK;
}

static void run_kept(const ops_context *ctx)
{
    bool switched = false;
    must(real->enter ? real->enter(ctx, &switched) : OPS_OK);
    const ops_status status = real->solver[kept.family]->run(ctx, &kept, kept_plan);
    CHECK_OK(real->leave ? real->leave(ctx, switched, status) : status);
}

struct arguments {
    ops_tensor out, x, other;
    unsigned flags;
};

/* The plan is made while x holds NaN, and x gets its values only then. */
static void check_replay(ops_status (*call)(const ops_context *, const struct arguments *), struct array *out,
                         struct array *x, struct array *other, unsigned flags, bool packs)
{
    FOR_EACH_TARGET(t) {
        struct arguments arguments = {array_on(out, t), array_on(x, t), array_on(other, t), flags};
        if (packs)
            arguments.other = pack_on(arguments.other, flags, t);
        if (!CHECK_OK(call(&t->ctx, &arguments)))
            continue;
        const char *const path = ops_last_path();
        const double *const wanted = array_result(out, t);

        struct backend recorder = *(real = t->ctx.handle->backend);
        struct solver solvers[FAMILY_COUNT];
        for (int family = 0; family < FAMILY_COUNT; family++)
            if (real->solver[family]) {
                solvers[family] =
                    (struct solver){real->solver[family]->plan_size, real->solver[family]->plan, keep, NULL};
                recorder.solver[family] = &solvers[family];
            }
        must(ops_upload(&t->ctx, x->placed, memset(temporary(x->size), 0xFF, x->size), x->size));
        t->ctx.handle->backend = &recorder;
        CHECK_OK(call(&t->ctx, &arguments));
        t->ctx.handle->backend = real;
        must(ops_upload(&t->ctx, x->placed, x->memory, x->size));

        for (int run = 0; run < 2; run++) {
            must(ops_upload(&t->ctx, out->placed, out->memory, out->size));
            run_kept(&t->ctx);
            CHECK(strcmp(ops_last_path(), path) == 0);
            CHECK_RESULT(out, t, wanted, NULL);
        }
    }
    arrays_release();
}

static ops_status layer(const ops_context *ctx, const struct arguments *given)
{
    const ops_expr scaled = expression("gelu(x0) * 0.5 + 1");
    return ops_linear_map(ctx, given->out, given->x, given->other, ops_none(), &scaled, NULL, 0,
                          given->flags);
}

static ops_status product(const ops_context *ctx, const struct arguments *given)
{
    return ops_gemm(ctx, given->out, 0.5, given->x, given->other, 0, given->flags);
}

static ops_status formula(const ops_context *ctx, const struct arguments *given)
{
    const ops_expr text = expression(given->flags ? "x0 * x1" : "max(x0, 0.25) * x1 - 3");
    return ops_map(ctx, given->out, &text, (ops_tensor[]){given->x, given->other}, 2, 0);
}

static void a_kept_product_runs_later_and_again(void)
{
    static const int64_t rows[] = {1, 5, 40, 150};
    static const unsigned flags[] = {0, OPS_FAST_MATH, OPS_REPRODUCIBLE};
    static const ops_dtype types[] = {OPS_F32, OPS_BF16, OPS_I8};
    if (LEFT_OUT_FAMILIES >> FAMILY_PRODUCT & 1) {
        skip_test("this build has no products");
        return;
    }
    for (int i = 0; i < 48; i++) {
        const int64_t m = rows[i % COUNT(rows)], n = random_in(1, 200), k = 32 * random_in(1, 9);
        const ops_dtype weights = RANDOM_OF(types), dtype = weights == OPS_I8 ? OPS_F32 : weights;
        if (!sampled() || !affordable(m * n * k))
            continue;
        describe_case("case %d, %lldx%lldx%lld", i, (long long)m, (long long)n, (long long)k);
        check_replay(
            i / 4 % 2 ? layer : product, array_new(dtype, SHAPE(m, n), i % 5 ? DENSE : TRANSPOSED, NANS),
            array_new(dtype, SHAPE(m, k), DENSE, REALS), array_new(weights, SHAPE(n, k), DENSE, REALS),
            OPS_TRANS_B | RANDOM_OF(flags), i % 3 == 0);
    }
}

static void a_kept_map_runs_later_and_again(void)
{
    if (LEFT_OUT_FAMILIES >> FAMILY_MAP & 1) {
        skip_test("this build has no maps");
        return;
    }
    for (int i = 0; i < 4 * ARRANGEMENTS; i++) {
        const int64_t m = random_in(1, 90), n = i % 2 ? 256 : random_in(1, 700);
        describe_case("case %d, %lldx%lld", i, (long long)m, (long long)n);
        check_replay(formula, array_new(OPS_F32, SHAPE(m, n), DENSE, NANS),
                     array_new(OPS_F32, SHAPE(m, n), (enum arrangement)(i / 4), REALS),
                     array_new(OPS_F16, SHAPE(n), DENSE, REALS), i & 2, false);
    }
}

static ops_status layer_norm(const ops_context *ctx, const struct arguments *given)
{
    return ops_layer_norm(ctx, given->out, given->x, given->other, ops_none(), 1e-5, given->flags);
}

static ops_status distance(const ops_context *ctx, const struct arguments *given)
{
    const ops_expr text = expression("square(x0 - x1)");
    return ops_reduce(ctx, given->out, OPS_REDUCE_SUM, &text, (ops_tensor[]){given->x, given->other}, 2,
                      given->flags);
}

static ops_status largest(const ops_context *ctx, const struct arguments *given)
{
    return ops_top_k(ctx, ops_none(), given->out, given->x);
}

static ops_status lookup(const ops_context *ctx, const struct arguments *given)
{
    return ops_gather(ctx, given->out, given->x, given->other);
}

static void kept_rows_run_later_and_again(void)
{
    if (LEFT_OUT_FAMILIES >> FAMILY_ROWS & 1) {
        skip_test("this build has no operators on rows");
        return;
    }
    for (int i = 0; i < 8 * ARRANGEMENTS; i++) {
        /* Few long rows are split, and meet again in the workspace. */
        const bool is_long = i / 4 % 3 == 0;
        const int64_t m = random_in(1, is_long ? 2 : 60),
                      n = is_long ? random_in(20000, 70000) : random_in(3, 700);
        const unsigned flags = i & 4 ? OPS_REPRODUCIBLE : 0;
        describe_case("case %d, %lldx%lld", i, (long long)m, (long long)n);
        struct array *const x = array_new(OPS_F32, SHAPE(m, n), (enum arrangement)(i / 8), REALS);
        struct array *const row = array_new(OPS_F16, SHAPE(n), DENSE, REALS);
        switch (i % 4) {
        case 0:
            check_replay(layer_norm, array_new(OPS_F32, SHAPE(m, n), DENSE, NANS), x, row, flags, false);
            break;
        case 1:
            check_replay(distance, array_new(OPS_F32, SHAPE(m, 1), DENSE, NANS), x, row, flags, false);
            break;
        case 2: check_replay(largest, array_new(OPS_I32, SHAPE(m, 3), DENSE, NANS), x, row, 0, false); break;
        default:
            check_replay(lookup, array_new(OPS_BF16, SHAPE(2, n), DENSE, NANS), x,
                         array_of(OPS_I64, SHAPE(2), (double[]){(double)m - 1, 0}), 0, false);
        }
    }
}

/* x is both the keys and the values. */
static ops_status attend(const ops_context *ctx, const struct arguments *given)
{
    const ops_attention_options options = {.soft_cap = 20};
    return ops_attention(ctx, given->out, given->other, given->x, given->x, &options, given->flags);
}

static void kept_attention_runs_later_and_again(void)
{
    if (LEFT_OUT_FAMILIES >> FAMILY_ATTENTION & 1) {
        skip_test("this build has no attention");
        return;
    }
    for (int i = 0; i < 16; i++) {
        const int64_t queries = i & 1 ? 1 : random_in(2, 70), keys = random_in(70, i & 1 ? 2000 : 300),
                      size = i & 2 ? 64 : 20;
        const ops_dtype dtype = i & 4 ? OPS_F16 : OPS_F32;
        if (!sampled() || !affordable(4 * queries * keys * 2 * size))
            continue;
        describe_case("case %d, %lld queries, %lld keys", i, (long long)queries, (long long)keys);
        check_replay(attend, array_new(dtype, SHAPE(4, queries, size), DENSE, NANS),
                     array_new(dtype, SHAPE(2, keys, size), DENSE, REALS),
                     array_new(dtype, SHAPE(4, queries, size), DENSE, REALS),
                     OPS_CAUSAL | (i & 8 ? OPS_REPRODUCIBLE : 0), false);
    }
}

int main(void)
{
    RUN_ON_TARGETS(a_kept_product_runs_later_and_again);
    RUN_ON_TARGETS(a_kept_map_runs_later_and_again);
    RUN_ON_TARGETS(kept_rows_run_later_and_again);
    RUN_ON_TARGETS(kept_attention_runs_later_and_again);
    return finish_tests();
}
