/* The life of a graph: what it copies, what it reads at each run, and what it refuses. */
#include "support/graph.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static void nothing_runs_before_the_graph_does(void)
{
    struct array *const x = array_of(OPS_F32, SHAPE(3), LIST(1, 2, 3));
    FOR_EACH_TARGET(t) {
        const ops_tensor on = array_on(x, t);
        struct recording r = begin_on(t);
        ops_expr scaled = expression("x0 * p0");
        must(ops_expr_set(&scaled, 0, 2));
        CHECK_OK(ops_map(&r.ctx, on, &scaled, &on, 1, 0));
        must(ops_expr_set(&scaled, 0, 100));
        CHECK_OK(ops_graph_end(r.graph));
        CHECK_RESULT(x, t, LIST(1, 2, 3), NULL);
        CHECK_OK(ops_graph_run(&t->ctx, r.graph));
        CHECK_OK(ops_graph_run(&t->ctx, r.graph));
        CHECK_RESULT(x, t, LIST(4, 8, 12), NULL);
        discard(r.graph, t);
    }
}

/* With q = 0, attention gives the mean of the values so far. */
static void one_decoding_step_serves_every_token(void)
{
    static const float values[] = {2, 4, 9};
    struct array *const out = array_new(OPS_F32, SHAPE(1, 1, 1), DENSE, NANS);
    const ops_expr next = expression("x0 + 1");
    FOR_EACH_TARGET(t) {
        const ops_tensor cache = array_on(array_new(OPS_F32, SHAPE(1, 8, 1), DENSE, NANS), t);
        const ops_tensor value = array_on(array_new(OPS_F32, SHAPE(1, 1), DENSE, NANS), t);
        const ops_tensor place = array_on(array_of(OPS_I32, SHAPE(1), LIST(0)), t);
        const ops_tensor q = array_on(array_of(OPS_F32, SHAPE(1, 1, 1), LIST(0)), t);
        struct recording r = begin_on(t);
        ops_attention_options options = {.lengths = place};
        must(ops_scatter(&r.ctx, ops_select(cache, 0, 0), value, place));
        must(ops_map(&r.ctx, place, &next, &place, 1, 0));
        must(ops_attention(&r.ctx, array_on(out, t), q, cache, cache, &options, OPS_CAUSAL));
        memset(&options, 0xA5, sizeof options);
        CHECK_OK(ops_graph_end(r.graph));
        for (int token = 0; token < COUNT(values); token++) {
            must(ops_upload(&t->ctx, value.data, &values[token], sizeof *values));
            CHECK_OK(ops_graph_run(&t->ctx, r.graph));
            CHECK_RESULT(out, t, LIST(2, 3, 5) + token, LIST(1e-6));
        }
        discard(r.graph, t);
    }
}

static void a_bad_index_gives_nan_and_touches_nothing_else(void)
{
    struct array *const table = array_of(OPS_F32, SHAPE(4), LIST(10, 11, 12, 13));
    struct array *const out = array_new(OPS_F32, SHAPE(3), DENSE, INTEGERS);
    FOR_EACH_TARGET(t) {
        const ops_tensor ids = array_on(array_of(OPS_I32, SHAPE(3), LIST(1, 4, -1)), t),
                         rows = array_on(table, t);
        struct recording r = begin_on(t);
        must(ops_gather(&r.ctx, array_on(out, t), rows, ids));
        must(ops_scatter(&r.ctx, rows, array_on(array_of(OPS_F32, SHAPE(3), LIST(7, 8, 9)), t), ids));
        CHECK_OK(ops_graph_end(r.graph));
        CHECK_OK(ops_graph_run(&t->ctx, r.graph));
        CHECK_RESULT(out, t, LIST(11, NAN, NAN), NULL);
        CHECK_RESULT(table, t, LIST(10, 7, 12, 13), NULL);
        discard(r.graph, t);
    }
}

static ops_graph *product_of_ones(struct array *out, int64_t k, const struct target *t)
{
    struct recording r = begin_on(t);
    must(ops_linear(&r.ctx, array_on(out, t), array_on(array_constant(OPS_F32, SHAPE(1, k), DENSE, 1), t),
                    array_on(array_constant(OPS_F32, SHAPE(out->count, k), DENSE, 1), t), ops_none(),
                    OPS_TRANS_B));
    must(ops_graph_end(r.graph));
    return r.graph;
}

static void a_graph_outlives_a_larger_one_and_a_dirty_workspace(void)
{
    enum { K = 65536 };
    struct array *const small = array_new(OPS_F32, SHAPE(1, 2), DENSE, NANS);
    struct array *const large = array_new(OPS_F32, SHAPE(1, 8), DENSE, NANS);
    FOR_EACH_TARGET(t) {
        ops_graph *const first = product_of_ones(small, 5, t), *const second = product_of_ones(large, K, t);
        const ops_workspace workspace = t->ctx.workspace;
        void *const dirt = memset(temporary(workspace.size + 1), 0x5A, workspace.size);
        for (int run = 0; run < 3; run++) {
            must(ops_upload(&t->ctx, workspace.data, dirt, workspace.size));
            must(ops_upload(&t->ctx, large->placed, large->memory, large->size));
            CHECK_OK(ops_graph_run(&t->ctx, second));
            CHECK_ALL(large, t, K);
        }
        discard(second, t);
        CHECK_OK(ops_graph_run(&t->ctx, first));
        CHECK_ALL(small, t, 5);
        discard(first, t);
    }
}

static void the_description_has_a_line_for_each_step(void)
{
    FOR_EACH_TARGET(t) {
        const ops_tensor x = array_on(array_new(OPS_F16, SHAPE(2, 3), DENSE, REALS), t);
        const ops_tensor y = array_on(array_new(OPS_F32, SHAPE(2, 2), DENSE, NANS), t);
        char wanted[256];
        must(ops_add(&t->ctx, x, x, x));
        const char *const adding = ops_last_path();
        must(ops_linear(&t->ctx, y, x, x, ops_none(), OPS_TRANS_B));
        snprintf(wanted, sizeof wanted, "1 ops_add: f16 [2, 3] on %s\n3 ops_linear: f32 [2, 2] on %s\n",
                 adding, ops_last_path());

        struct recording r = begin_on(t);
        must(ops_add(&r.ctx, x, x, x));
        must(ops_copy(&r.ctx, ops_slice(y, 0, 0, 0), ops_slice(y, 0, 0, 0)));
        must(ops_linear(&r.ctx, y, x, x, ops_none(), OPS_TRANS_B));
        CHECK(*ops_graph_describe(r.graph) == '\0');
        CHECK_OK(ops_graph_end(r.graph));
        if (strcmp(ops_graph_describe(r.graph), wanted) != 0)
            FAIL("the description is %s", ops_graph_describe(r.graph));
        discard(r.graph, t);
    }
}

static void allocation_and_queries_pass_through(void)
{
    FOR_EACH_TARGET(t) {
        struct recording r = begin_on(t);
        ops_handle *const real = t->ctx.handle;
        CHECK(ops_handle_device(r.ctx.handle) == ops_handle_device(real));
        CHECK(ops_workspace_size(r.ctx.handle) == ops_workspace_size(real));
        CHECK(strcmp(ops_handle_describe(r.ctx.handle), ops_handle_describe(real)) == 0);
        void *memory;
        float number = 3;
        must(ops_alloc(r.ctx.handle, &memory, sizeof number));
        CHECK_OK(ops_upload(&t->ctx, memory, &number, sizeof number));
        ops_free(r.ctx.handle, memory);
        ops_handle_destroy(r.ctx.handle);
        ops_close(&r.ctx);
        CHECK_OK(ops_graph_end(r.graph));
        CHECK_OK(ops_graph_run(&t->ctx, r.graph));
        discard(r.graph, t);
    }
}

static void the_first_refusal_fails_the_end(void)
{
    struct array *const x = array_of(OPS_F32, SHAPE(3), LIST(1, 2, 3));
    FOR_EACH_TARGET(t) {
        const ops_tensor on = array_on(x, t);
        struct recording r = begin_on(t);
        must(ops_add(&r.ctx, on, on, on));
        CHECK_ERROR(ops_add(&r.ctx, on, on, ops_slice(on, 0, 0, 2)), OPS_ERR_SHAPE, "ops_add: b is [2]");
        CHECK_ERROR(ops_sync(&r.ctx), OPS_ERR_ARGUMENT, "recorder");
        CHECK_OK(ops_add(&r.ctx, on, on, on));
        CHECK_ERROR(ops_graph_end(r.graph), OPS_ERR_SHAPE, "ops_graph_end: call 2, ops_add: b is [2]");
        CHECK_ERROR(ops_graph_run(&t->ctx, r.graph), OPS_ERR_ARGUMENT, "ops_graph_end failed");
        CHECK_RESULT(x, t, LIST(1, 2, 3), NULL);
        discard(r.graph, t);
    }
}

static void a_recorder_takes_only_operators(void)
{
    static const char *const names[] = {"ops_upload", "ops_download",  "ops_sync",
                                        "ops_pack",   "ops_graph_run", "ops_graph_begin"};
    FOR_EACH_TARGET(t) {
        struct recording other = begin_on(t), inner;
        must(ops_graph_end(other.graph));
        ops_tensor w = array_on(array_new(OPS_F32, SHAPE(1, 1), DENSE, REALS), t);
        float number = 0;
        for (int i = 0; i < COUNT(names); i++) {
            struct recording r = begin_on(t);
            const ops_status status = i == 0   ? ops_upload(&r.ctx, w.data, &number, sizeof number)
                                      : i == 1 ? ops_download(&r.ctx, &number, w.data, sizeof number)
                                      : i == 2 ? ops_sync(&r.ctx)
                                      : i == 3 ? ops_pack(&r.ctx, &w, NULL, 0, w, 0)
                                      : i == 4 ? ops_graph_run(&r.ctx, other.graph)
                                               : ops_graph_begin(&r.ctx, &inner.graph, &inner.ctx);
            must(status == OPS_ERR_UNSUPPORTED ? status : OPS_OK);
            CHECK_ERROR(status, OPS_ERR_ARGUMENT, "ctx is a graph's recorder");
            CHECK_ERROR(ops_graph_end(r.graph), OPS_ERR_ARGUMENT, names[i]);
            discard(r.graph, t);
        }
        discard(other.graph, t);
    }
}

static void misuse_is_named(void)
{
    FOR_EACH_TARGET(t) {
        const ops_tensor x = array_on(array_new(OPS_F32, SHAPE(3), DENSE, REALS), t);
        ops_context ctx = t->ctx, shifted;
        ops_graph *graph;
        CHECK_ERROR(ops_graph_begin(NULL, &graph, &shifted), OPS_ERR_ARGUMENT, "ctx is NULL");
        CHECK_ERROR(ops_graph_begin(&ctx, NULL, &shifted), OPS_ERR_ARGUMENT, "graph is NULL");
        CHECK_ERROR(ops_graph_begin(&ctx, &graph, NULL), OPS_ERR_ARGUMENT, "recorder is NULL");
        CHECK_ERROR(ops_graph_begin(&ctx, &graph, &ctx), OPS_ERR_ARGUMENT, "recorder is ctx");
        CHECK(graph == NULL && *ops_graph_describe(NULL) == '\0');
        CHECK_ERROR(ops_graph_end(NULL), OPS_ERR_ARGUMENT, "graph is NULL");
        CHECK_ERROR(ops_graph_run(&ctx, NULL), OPS_ERR_ARGUMENT, "graph is NULL");
        ops_graph_destroy(NULL);

        struct recording r = begin_on(t);
        CHECK_ERROR(ops_graph_run(&ctx, r.graph), OPS_ERR_ARGUMENT, "still recording");
        CHECK_OK(ops_graph_end(r.graph));
        CHECK_ERROR(ops_graph_end(r.graph), OPS_ERR_ARGUMENT, "ended already");
        ctx.workspace = (ops_workspace){temporary(64), 64};
        CHECK_ERROR(ops_graph_run(&ctx, r.graph), OPS_ERR_ARGUMENT, "ctx->workspace is not the one");
        CHECK_ERROR(ops_graph_run(&oracle, r.graph), OPS_ERR_ARGUMENT, "ctx->handle is not the one");
        must(ops_add(&t->ctx, x, x, x));
        CHECK_ERROR(ops_add(&r.ctx, x, x, x), OPS_ERR_ARGUMENT, "a graph that has ended");
        CHECK_OK(ops_graph_run(&t->ctx, r.graph));
        discard(r.graph, t);

        r = begin_on(t);
        r.ctx.workspace = ctx.workspace;
        CHECK_ERROR(ops_add(&r.ctx, x, x, x), OPS_ERR_ARGUMENT, "ctx->workspace is not the one");
        discard(r.graph, t);
    }
}

int main(void)
{
    RUN_ON_TARGETS(nothing_runs_before_the_graph_does);
    RUN_ON_TARGETS(one_decoding_step_serves_every_token);
    RUN_ON_TARGETS(a_bad_index_gives_nan_and_touches_nothing_else);
    RUN_ON_TARGETS(a_graph_outlives_a_larger_one_and_a_dirty_workspace);
    RUN_ON_TARGETS(the_description_has_a_line_for_each_step);
    RUN_ON_TARGETS(allocation_and_queries_pass_through);
    RUN_ON_TARGETS(the_first_refusal_fails_the_end);
    RUN_ON_TARGETS(a_recorder_takes_only_operators);
    RUN_ON_TARGETS(misuse_is_named);
    return finish_tests();
}
