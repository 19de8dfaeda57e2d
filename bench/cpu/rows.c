/* The rows of the CPU benchmark: layers, maps and the rest of a transformer, each with who is timed on it. */
#include "cpu.h"

#include "kit/families.h"
#include "kit/families/product.h"
#include "kit/floor.h"
#include "kit/layers.h"

#include <stdio.h>
#include <string.h>

struct entrant {
    const char *name;
    bool (*prepare)(const struct entry *entry);
    void (*call)(int64_t number);
    ops_dtype activations, weights;
    unsigned options;
};

#define BY(who) who##_prepare, who##_call
#define READ read_prepare, floor_read

static const struct entrant entrants[] = {
    {"read f32", READ, OPS_F32, OPS_F32, 0},
    {"read 16-bit", READ, OPS_F32, OPS_BF16, 0},
    {"peak f32", peak_prepare, floor_peak, OPS_F32, OPS_F32, 0},
    {"libops NK", BY(libops), OPS_F32, OPS_F32, 0},
    {"openblas NK", BY(openblas), OPS_F32, OPS_F32, 0},
    {"onednn NK", BY(onednn), OPS_F32, OPS_F32, 0},
    {"libops KN", BY(libops), OPS_F32, OPS_F32, BY_K},
    {"openblas KN", BY(openblas), OPS_F32, OPS_F32, BY_K},
    {"onednn KN", BY(onednn), OPS_F32, OPS_F32, BY_K},
    {"libops packed", BY(libops), OPS_F32, OPS_F32, PACKED},
    {"onednn packed", BY(onednn), OPS_F32, OPS_F32, PACKED},
    {"libops bf16 packed", BY(libops), OPS_BF16, OPS_BF16, PACKED},
    {"libops bf16 packed amx", BY(libops), OPS_BF16, OPS_BF16, PACKED | AMX},
    {"onednn bf16 packed", BY(onednn), OPS_BF16, OPS_BF16, PACKED},
    {"libops f16 weights", BY(libops), OPS_F32, OPS_F16, 0},
    {"libops bf16 weights", BY(libops), OPS_F32, OPS_BF16, 0},
    {"libops f16 weights packed", BY(libops), OPS_F32, OPS_F16, PACKED},
    {"libops bf16 weights packed", BY(libops), OPS_F32, OPS_BF16, PACKED},
    {"libops f64", BY(libops), OPS_F64, OPS_F64, 0},
    {"openblas f64", BY(openblas), OPS_F64, OPS_F64, 0},
    {"libops avx2", BY(libops), OPS_F32, OPS_F32, AVX2},
    {"openblas avx2", BY(openblas), OPS_F32, OPS_F32, AVX2},
    {"libops gelu NK", BY(libops), OPS_F32, OPS_F32, GELU},
    {"libops gelu packed", BY(libops), OPS_F32, OPS_F32, GELU | PACKED},
    {"libops reproducible packed", BY(libops), OPS_F32, OPS_F32, REPRODUCIBLE | PACKED},
};

/* For each quantised type, whose name goes after the first word. */
static const struct entrant quantised_entrants[] = {
    {"read", READ, OPS_F32, 0, 0},
    {"libops", BY(libops), OPS_F32, 0, 0},
    {"libops packed", BY(libops), OPS_F32, 0, PACKED},
    {"libops fast", BY(libops), OPS_F32, 0, FAST_MATH},
    {"libops fast packed", BY(libops), OPS_F32, 0, FAST_MATH | PACKED},
};

/* Narrow weights under f32 activations are about bandwidth, unless the arithmetic is in integers too. An
 * epilogue is about a warm layer with many rows. */
static bool is_entered(const struct entrant *entrant, const struct layer *layer)
{
    if (entrant->options & GELU)
        return layer->m >= 128 && !layer->cold;
    if (is_quantised(entrant->weights) &&
        (layer->k % ACTIVATION_RUN != 0 || cuts_a_block(entrant->weights, layer->k)))
        return false;
    if (entrant->options == (FAST_MATH | PACKED))
        return true;
    return entrant->activations == entrant->weights || (layer->m == 1 && layer->cold);
}

/* The output and the bias are f32, unless the rest is f64. */
static void enter(struct row *row, const struct entrant *entrant, const struct layer *layer)
{
    if (!is_entered(entrant, layer))
        return;
    const unsigned options = entrant->options;
    const struct work work = {.op = op_named(options & GELU ? "linear_map" : "linear"),
                              .shape = SHAPE(layer->m, layer->n, layer->k),
                              .type = entrant->activations,
                              .weight_type = entrant->weights,
                              .out_type = computing_type(entrant->weights),
                              .flags = (options & BY_K ? 0 : OPS_TRANS_B) |
                                       (options & FAST_MATH ? OPS_FAST_MATH : 0) |
                                       (options & REPRODUCIBLE ? OPS_REPRODUCIBLE : 0),
                              .expression = options & GELU ? GELU_AND_RESIDUAL : NULL,
                              .lossless = true,
                              .cold = layer->cold};
    struct column *const column = &row->columns[row->count++];
    *column = (struct column){"", entrant->prepare, entrant->call, options, work};
    const int word = (int)strcspn(entrant->name, " ");
    const bool quantised = is_quantised(entrant->weights);
    snprintf(column->name, sizeof column->name, "%.*s%s%s%s", word, entrant->name, quantised ? " " : "",
             quantised ? dtype_name(entrant->weights) : "", entrant->name + word);
}

static void make_layer_row(struct row *row, const struct layer *layer)
{
    snprintf(row->label, sizeof row->label, "%lldx%lldx%lld%s", (long long)layer->m, (long long)layer->n,
             (long long)layer->k, layer->cold ? " cold" : "");
    for (int i = 0; i < COUNT(entrants); i++)
        enter(row, &entrants[i], layer);
    FOR_EACH_TYPE(dtype, is_quantised)
        for (int i = 0; i < COUNT(quantised_entrants); i++) {
            struct entrant entrant = quantised_entrants[i];
            entrant.weights = dtype;
            enter(row, &entrant, layer);
        }
}

/* On f32 tensors far larger than the caches. */
static const struct map {
    const char *label, *op, *expression;
    struct shape shape;
} maps[] = {
    {"scale 65536x1000", "batch_k_scale", NULL, {2, {65536, 1000}}},
    {"scale_plus 65536x1000", "batch_k_scale_plus", NULL, {2, {65536, 1000}}},
    {"minus_scale 65536x1000", "batch_k_minus_scale", NULL, {2, {65536, 1000}}},
    {"scale 640x2048x7x7", "batch_k_scale", NULL, {4, {640, 2048, 7, 7}}},
    {"scale_plus 640x2048x7x7", "batch_k_scale_plus", NULL, {4, {640, 2048, 7, 7}}},
    {"minus_scale 640x2048x7x7", "batch_k_minus_scale", NULL, {4, {640, 2048, 7, 7}}},
    {"scale 80x256x56x56", "batch_k_scale", NULL, {4, {80, 256, 56, 56}}},
    {"scale_plus 80x256x56x56", "batch_k_scale_plus", NULL, {4, {80, 256, 56, 56}}},
    {"minus_scale 80x256x56x56", "batch_k_minus_scale", NULL, {4, {80, 256, 56, 56}}},
    {"silu(x0)*x1+x2 8192x4096", "map", "silu(x0) * x1 + x2", {2, {8192, 4096}}},
};

static void make_map_row(struct row *row, const struct map *map)
{
    const struct work work =
        settled((struct work){op_named(map->op), map->shape, OPS_F32, .expression = map->expression});
    snprintf(row->label, sizeof row->label, "%s", map->label);
    row->columns[row->count++] = (struct column){"libops map", BY(libops), 0, work};
    row->columns[row->count++] = (struct column){"memcpy", BY(memcpy), 0, work};
}

/* Attention's shape is batch, heads, kv heads, queries, keys and size. The others are far larger than the
 * caches. */
static const struct step {
    const char *op;
    struct shape shape;
    ops_dtype stored; /* of attention's cache, or else of all */
    unsigned flags;
} steps[] = {
    {"attention", {6, {1, 32, 8, 1, 4096, 128}}, OPS_F16, 0},
    {"attention", {6, {1, 32, 8, 1, 32768, 128}}, OPS_F16, 0},
    {"attention", {6, {1, 9, 3, 1, 2048, 64}}, OPS_F16, 0},
    {"attention", {6, {1, 12, 12, 1, 1024, 64}}, OPS_F16, 0},
    {"attention", {6, {1, 32, 8, 512, 512, 128}}, OPS_F32, OPS_CAUSAL},
    {"attention", {6, {1, 9, 3, 512, 512, 64}}, OPS_F32, OPS_CAUSAL},
    {"attention", {6, {1, 12, 12, 512, 512, 64}}, OPS_F32, 0},
    {"attention", {6, {1, 12, 12, 512, 512, 32}}, OPS_F32, 0},
    {"rms_norm", {2, {16384, 4096}}, OPS_F32, 0},
    {"layer_norm", {2, {87381, 768}}, OPS_F32, 0},
    {"softmax", {2, {16384, 4096}}, OPS_F32, 0},
    {"rope", {3, {16384, 32, 128}}, OPS_F32, 0},
    {"rms_norm", {2, {32768, 4096}}, OPS_BF16, 0},
    {"layer_norm", {2, {174762, 768}}, OPS_BF16, 0},
    {"softmax", {2, {32768, 4096}}, OPS_BF16, 0},
    {"rope", {3, {32768, 32, 128}}, OPS_BF16, 0},
};

static void make_step_row(struct row *row, const struct step *step)
{
    enum { QUERIES_AXIS = 3 };
    const struct op *const op = op_named(step->op);
    const bool attends = op->takes & TAKES_CACHE, decodes = attends && step->shape.size[QUERIES_AXIS] == 1;
    struct work work = settled((struct work){op, step->shape, attends ? OPS_F32 : step->stored, step->stored,
                                             .flags = step->flags, .cold = decodes});
    size_t used = (size_t)snprintf(row->label, sizeof row->label, "%s %s%s", step->op,
                                   dtype_name(step->stored), step->flags & OPS_CAUSAL ? " causal" : "");
    for (int axis = 0; axis < step->shape.rank; axis++)
        used += (size_t)snprintf(row->label + used, sizeof row->label - used, "%c%lld", axis ? 'x' : ' ',
                                 (long long)step->shape.size[axis]);
    row->columns[row->count++] = (struct column){"libops step", BY(libops), 0, work};
    row->columns[row->count++] = decodes ? (struct column){"read cache", READ, 0, work}
                                 : attends
                                     ? (struct column){"peak on keys", peak_prepare, floor_peak, 0, work}
                                     : (struct column){"memcpy", BY(memcpy), 0, work};
    work.flags |= OPS_REPRODUCIBLE;
    row->columns[row->count++] = (struct column){"libops reproducible step", BY(libops), 0, work};
}

bool make_row(struct row *row, int number)
{
    enum {
        LAYERS = COUNT(cpu_layers) - 1,
        MOST_COLUMNS = COUNT(entrants) + DTYPE_LIMIT * COUNT(quantised_entrants)
    };
    *row = (struct row){.columns = temporary(MOST_COLUMNS * sizeof *row->columns)};
    if (number < LAYERS)
        make_layer_row(row, &cpu_layers[number]);
    else if (number < LAYERS + COUNT(maps))
        make_map_row(row, &maps[number - LAYERS]);
    else if (number < LAYERS + COUNT(maps) + COUNT(steps))
        make_step_row(row, &steps[number - LAYERS - COUNT(maps)]);
    return row->count > 0;
}
