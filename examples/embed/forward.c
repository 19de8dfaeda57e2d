/* The encoder, as plain calls in the paper's order. A graph records them, and fuses what it can. */
#include "encoder.h"

#include "common/program.h"

/* The start of some room, as [texts, tokens, size]. */
static ops_tensor batch_in(const struct encoder *e, ops_tensor room)
{
    return ops_dense(room.data, room.dtype, SIZES(e->texts, e->tokens, room.shape[1]));
}

/* [texts, heads, tokens, head size] */
static ops_tensor by_head(const struct encoder *e, ops_tensor room)
{
    return ops_transpose(ops_reshape(batch_in(e, room), SIZES(e->texts, e->tokens, e->heads, -1)), 1, 2);
}

/* Lets a graph skip the rounding to f16 between a layer and its activation. */
static unsigned mode_of(const struct encoder *e)
{
    return e->dtype == OPS_F16 ? OPS_FAST_MATH : 0;
}

static void linear(const ops_context *ctx, const struct encoder *e, ops_tensor out, ops_tensor in,
                   const struct affine *layer)
{
    ops_linear(ctx, batch_in(e, out), batch_in(e, in), layer->weights, layer->bias, OPS_TRANS_B | mode_of(e));
}

static void norm(const ops_context *ctx, const struct encoder *e, const struct affine *terms)
{
    ops_layer_norm(ctx, batch_in(e, e->x), batch_in(e, e->change), terms->weights, terms->bias, e->epsilon,
                   0);
}

static void add_and_norm(const ops_context *ctx, const struct encoder *e, const struct affine *terms)
{
    ops_add(ctx, batch_in(e, e->change), batch_in(e, e->change), batch_in(e, e->x));
    norm(ctx, e, terms);
}

static void transform(const ops_context *ctx, const struct encoder *e, const struct layer *layer,
                      ops_tensor lengths)
{
    linear(ctx, e, e->q, e->x, &layer->q);
    linear(ctx, e, e->k, e->x, &layer->k);
    linear(ctx, e, e->v, e->x, &layer->v);
    ops_attention(ctx, by_head(e, e->mixed), by_head(e, e->q), by_head(e, e->k), by_head(e, e->v),
                  &(ops_attention_options){.lengths = lengths}, 0);
    linear(ctx, e, e->change, e->mixed, &layer->output);
    add_and_norm(ctx, e, &layer->attention_norm);

    const ops_expr gelu = parsed("gelu(x0)");
    const ops_tensor widened = batch_in(e, e->widened);
    linear(ctx, e, e->widened, e->x, &layer->up);
    ops_map(ctx, widened, &gelu, &widened, 1, mode_of(e));
    linear(ctx, e, e->change, e->widened, &layer->down);
    add_and_norm(ctx, e, &layer->mlp_norm);
}

/* A sum has the direction of the mean. */
static void pool(const ops_context *ctx, const struct encoder *e, ops_tensor lengths)
{
    const ops_expr unpadded = parsed(e->pools_first ? "where(x1 == 0, x0, 0)" : "where(x1 < x2, x0, 0)");
    const ops_tensor vectors = ops_dense(e->vectors.data, OPS_F32, SIZES(e->texts, 1, e->width));
    const ops_tensor terms[] = {batch_in(e, e->x), ops_slice(e->numbers, 0, 0, e->tokens),
                                ops_reshape(lengths, SIZES(e->texts, 1, 1))};
    ops_reduce(ctx, vectors, OPS_REDUCE_SUM, &unpadded, terms, 3, 0);
    ops_rms_norm(ctx, vectors, vectors, e->unit, 1e-30, 0);
}

static void forward(const ops_context *ctx, const struct encoder *e)
{
    const ops_expr sum = parsed("x0 + x1 + x2");
    const ops_tensor ids = ops_matrix(e->input.data, OPS_I32, e->texts, e->tokens);
    const ops_tensor lengths = ops_slice(e->input, 0, e->texts * e->tokens, e->texts);
    const ops_tensor terms[] = {batch_in(e, e->change), ops_select(e->kinds, 0, 0),
                                ops_slice(e->places, 0, 0, e->tokens)};
    ops_gather(ctx, terms[0], e->words, ids);
    ops_map(ctx, terms[0], &sum, terms, 3, 0);
    norm(ctx, e, &e->embedding_norm);
    for (int64_t i = 0; i < e->layer_count; i++)
        transform(ctx, e, &e->layers[i], lengths);
    pool(ctx, e, lengths);
}

void encode(struct encoder *encoder, float *vectors, const int32_t *input, int64_t texts, int64_t tokens)
{
    const ops_context *const ctx = &encoder->device.ctx;
    if (texts != encoder->texts || tokens != encoder->tokens) {
        ops_context recorder;
        encoder->texts = texts;
        encoder->tokens = tokens;
        ops_graph_destroy(encoder->graph);
        must(ops_graph_begin(ctx, &encoder->graph, &recorder));
        forward(&recorder, encoder);
        must(ops_graph_end(encoder->graph));
    }
    must(ops_upload(ctx, encoder->input.data, input, ops_bytes(OPS_I32, texts * (tokens + 1))));
    must(ops_graph_run(ctx, encoder->graph));
    must(ops_download(ctx, vectors, encoder->vectors.data, ops_bytes(OPS_F32, texts * encoder->width)));
}
