/* Records the model as a graph for each size of batch, and runs it. Ids and places are on the device, so the
 * graph for one token serves them all. */
#include "decoder.h"

#include "common/program.h"

#include <math.h>
#include <stdlib.h>

/* Logits are large, so a watcher gets those of a prompt this many rows at a time. */
enum { WATCHED_ROWS = 16 };

static size_t bytes_in(ops_tensor matrix)
{
    return ops_bytes(matrix.dtype, matrix.shape[0] * matrix.shape[1]);
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

void decoder_open(struct decoder *decoder, struct model *model, struct sampling sampling,
                  struct watcher *watcher)
{
    const int64_t all = model->vocabulary;
    const int64_t k = sampling.temperature == 0                     ? 1
                      : sampling.top_k == 0 || sampling.top_k > all ? all
                                                                    : sampling.top_k;
    *decoder = (struct decoder){
        .model = model,
        .sampling = sampling,
        .watcher = watcher,
        .logits = device_tensor(&model->device, OPS_F32, SIZES(1, all)),
        .earlier_logits = device_tensor(&model->device, OPS_F32, SIZES(watcher ? WATCHED_ROWS : 0, all)),
        .candidates = device_tensor(&model->device, OPS_F32, SIZES(2, k))};
    decoder->on_host =
        zeroed(1, larger(larger(bytes_in(decoder->earlier_logits), bytes_in(decoder->candidates)),
                         ops_bytes(OPS_I32, model->input.shape[0])));
}

void decoder_close(struct decoder *decoder)
{
    must(ops_sync(&decoder->model->device.ctx));
    ops_graph_destroy(decoder->graph);
    free(decoder->on_host);
}

static void record(struct decoder *decoder, int64_t count, int64_t wanted)
{
    const ops_context *const ctx = &decoder->model->device.ctx;
    ops_context recorder;
    must(ops_sync(ctx));
    ops_graph_destroy(decoder->graph);
    must(ops_graph_begin(ctx, &decoder->graph, &recorder));
    forward(&recorder, decoder->model, count, wanted);
    if (wanted > 0) {
        ops_tensor ids = ops_slice(decoder->candidates, 0, 1, 1);
        ids.dtype = OPS_I32;
        predict(&recorder, decoder->model, decoder->logits, count - 1);
        ops_top_k(&recorder, ops_slice(decoder->candidates, 0, 0, 1), ids, decoder->logits);
    }
    must(ops_graph_end(decoder->graph));
    decoder->count = count;
    decoder->wanted = wanted;
}

static void upload(struct decoder *decoder, const int32_t *ids, int64_t count)
{
    const struct model *const model = decoder->model;
    int32_t *next = decoder->on_host;
    *next++ = (int32_t)(decoder->length + count);
    for (int64_t i = 0; i < count; i++) {
        if (ids[i] >= model->vocabulary)
            fail("the tokenizer gave the id %d, but the model has %lld", ids[i],
                 (long long)model->vocabulary);
        *next++ = ids[i];
        *next++ = (int32_t)(decoder->length + i);
    }
    must(ops_upload(&model->device.ctx, model->input.data, decoder->on_host,
                    ops_bytes(OPS_I32, 1 + 2 * count)));
}

static void check_finite(float logit)
{
    if (!isfinite(logit))
        fail("a logit is %g: the weights are damaged, or need --exact", logit);
}

static void show(struct decoder *decoder, ops_tensor logits, int64_t place)
{
    const int64_t vocabulary = logits.shape[1];
    const float *row = decoder->on_host;
    must(ops_download(&decoder->model->device.ctx, decoder->on_host, logits.data, bytes_in(logits)));
    for (int64_t i = 0; i < logits.shape[0]; i++, row += vocabulary) {
        check_finite(row[0]);
        decoder->watcher->watch(decoder->watcher, row, vocabulary, place + i);
    }
}

/* The graph has given only the last token's. */
static void show_all(struct decoder *decoder, int64_t count)
{
    for (int64_t first = 0; first < count - 1; first += WATCHED_ROWS) {
        const int64_t left = count - 1 - first;
        const ops_tensor logits =
            ops_slice(decoder->earlier_logits, 0, 0, left < WATCHED_ROWS ? left : WATCHED_ROWS);
        must(predict(&decoder->model->device.ctx, decoder->model, logits, first));
        show(decoder, logits, decoder->length + first);
    }
    show(decoder, decoder->logits, decoder->length + count - 1);
}

void feed(struct decoder *decoder, const int32_t *ids, size_t total)
{
    const int64_t batch = decoder->model->batch;
    for (int64_t left = (int64_t)total; left > 0; left -= batch, ids += decoder->count) {
        const int64_t count = left < batch ? left : batch;
        const int64_t wanted = decoder->watcher ? count : count == left;
        if (count != decoder->count || wanted != decoder->wanted)
            record(decoder, count, wanted);
        upload(decoder, ids, count);
        must(ops_graph_run(&decoder->model->device.ctx, decoder->graph));
        if (decoder->watcher)
            show_all(decoder, count);
        decoder->length += count;
    }
}

/* From 0 to under 1, by SplitMix64: the same on every system, which rand is not. */
static double next_random(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

int32_t choose(struct decoder *decoder)
{
    const int64_t k = decoder->candidates.shape[1];
    const float *const logits = decoder->on_host;
    const int32_t *const ids = (const int32_t *)decoder->on_host + k;
    must(ops_download(&decoder->model->device.ctx, decoder->on_host, decoder->candidates.data,
                      bytes_in(decoder->candidates)));
    check_finite(logits[0]); /* a NaN would rank highest */
    /* Each candidate in turn takes the place of the choice so far, by its share of the weight so far. */
    int64_t choice = 0;
    double total = 1;
    for (int64_t i = 1; i < k; i++) {
        const double weight = exp((logits[i] - logits[0]) / decoder->sampling.temperature);
        total += weight;
        if (next_random(&decoder->sampling.seed) * total < weight)
            choice = i;
    }
    return ids[choice];
}
