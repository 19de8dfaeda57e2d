/* The model, as plain calls in the paper's order. A graph records them, and fuses what it can. */
#include "model.h"

struct pass {
    const ops_context *ctx;
    const struct model *model;
    struct activations a;
};

static struct activations rows_of(struct activations a, int64_t first, int64_t count)
{
    ops_tensor *const all[] = {&a.ids, &a.places, &a.x,        &a.normed, &a.change, &a.q,
                               &a.k,   &a.v,      &a.turned_q, &a.mixed,  &a.gate,   &a.up};
    for (size_t i = 0; i < sizeof all / sizeof(ops_tensor *); i++)
        *all[i] = ops_slice(*all[i], 0, first, count);
    return a;
}

/* [tokens, heads, head size] */
static ops_tensor by_head(const struct pass *p, ops_tensor rows)
{
    const int64_t size = p->model->architecture.head_size;
    return ops_reshape(rows, SIZES(rows.shape[0], rows.shape[1] / size, size));
}

static ops_tensor swapped(ops_tensor t)
{
    return ops_transpose(t, 0, 1);
}

static void linear(const struct pass *p, ops_tensor out, ops_tensor in, const struct linear *layer)
{
    ops_linear(p->ctx, out, in, layer->weights, layer->bias, OPS_TRANS_B | p->model->mode);
}

static void norm(const struct pass *p, ops_tensor out, ops_tensor in, ops_tensor gamma)
{
    ops_rms_norm(p->ctx, out, in, gamma, p->model->architecture.epsilon, p->model->mode);
}

static void rope(const struct pass *p, ops_tensor out, ops_tensor in)
{
    const struct model *const m = p->model;
    ops_rope(p->ctx, out, in, m->cosines, m->sines, ops_reshape(p->a.places, SIZES(in.shape[0], 1)),
             m->architecture.pairing | m->mode);
}

static void project_and_remember(const struct pass *p, const struct layer *layer)
{
    const struct activations *const a = &p->a;
    const ops_tensor q = by_head(p, a->q), k = by_head(p, a->k), v = by_head(p, a->v);
    norm(p, a->normed, a->x, layer->attention_norm);
    linear(p, a->q, a->normed, &layer->q);
    linear(p, a->k, a->normed, &layer->k);
    linear(p, a->v, a->normed, &layer->v);
    if (p->model->architecture.norms_heads) {
        norm(p, q, q, layer->q_norm);
        norm(p, k, k, layer->k_norm);
    }
    rope(p, by_head(p, a->turned_q), q);
    rope(p, k, k);
    ops_scatter(p->ctx, swapped(layer->keys), k, a->places);
    ops_scatter(p->ctx, swapped(layer->values), v, a->places);
}

static void attend(const struct pass *p, const struct layer *layer)
{
    const struct activations *const a = &p->a;
    ops_attention(p->ctx, swapped(by_head(p, a->mixed)), swapped(by_head(p, a->turned_q)), layer->keys,
                  layer->values, &(ops_attention_options){.lengths = p->model->length},
                  OPS_CAUSAL | p->model->mode);
    linear(p, a->change, a->mixed, &layer->output);
    ops_add(p->ctx, a->x, a->x, a->change);
}

static void feed_forward(const struct pass *p, const struct layer *layer)
{
    const struct activations *const a = &p->a;
    norm(p, a->normed, a->x, layer->mlp_norm);
    linear(p, a->up, a->normed, &layer->up);
    linear(p, a->gate, a->normed, &layer->gate);
    ops_map(p->ctx, a->gate, &p->model->swiglu, (ops_tensor[]){a->gate, a->up}, 2, p->model->mode);
    linear(p, a->change, a->gate, &layer->down);
    ops_add(p->ctx, a->x, a->x, a->change);
}

void forward(const ops_context *ctx, const struct model *model, int64_t count, int64_t wanted)
{
    struct pass pass = {ctx, model, rows_of(model->room, 0, count)};
    ops_gather(ctx, pass.a.x, model->embedding, pass.a.ids);
    for (int64_t i = 0; i < model->architecture.layers; i++) {
        project_and_remember(&pass, &model->layers[i]);
        if (i + 1 == model->architecture.layers) /* no layer is left to read the other tokens */
            pass.a = rows_of(pass.a, count - wanted, wanted);
        attend(&pass, &model->layers[i]);
        feed_forward(&pass, &model->layers[i]);
    }
    norm(&pass, pass.a.normed, pass.a.x, model->final_norm);
}

ops_status predict(const ops_context *ctx, const struct model *model, ops_tensor logits, int64_t first)
{
    return ops_linear(ctx, logits, ops_slice(model->room.normed, 0, first, logits.shape[0]), model->head,
                      ops_none(), OPS_TRANS_B | model->mode);
}
