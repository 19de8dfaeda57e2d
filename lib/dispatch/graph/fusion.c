/* A map that reads the product or convolution before it becomes that product's epilogue. The product's own
 * output is then never stored, so nothing else may be able to tell: it must be overwritten before it is next
 * read, and storing it must not have rounded it, unless both calls allow that to change. */
#include "os/for_size.h"

#include "dispatch/graph/fusion.h"

#include "dispatch/core/form.h"
#include "dispatch/graph/matching.h"
#include "dispatch/graph/spans.h"

/* Whether x0 is just what ops_linear would store. */
static bool has_no_epilogue(const struct product *product)
{
    const struct map *const map = &product->map;
    return !has_program(map) && map->count == 1 && product->alpha == 1 && map->in[0].data != map->out.data;
}

/* Whether an epilogue can do the map's arithmetic, under the product's flags. */
static bool computes_alike(const struct map *product, const struct map *map)
{
    const bool rounds = dtype_size(product->out.dtype) < dtype_size(OPS_F32);
    if (rounds && !(product->flags & map->flags & OPS_FAST_MATH))
        return false;
    if (!is_float(map->out.dtype) || map->is_f64 != product->is_f64 ||
        (map->out.dtype == OPS_F64) != product->is_f64)
        return false;
    if (map->flags & OPS_REPRODUCIBLE)
        return product->flags & OPS_REPRODUCIBLE;
    return !(product->flags & OPS_REPRODUCIBLE) || !(map->program.form.calls_libm || map->is_f64);
}

/* A map that transposes does so in tiles, which an epilogue does not. */
static bool stores_as_fast(const struct matching *matching, const struct map *product, const struct map *map)
{
    return opsi_on_matched_axes(matching, &map->out).stride[COLUMN] <= product->out.stride[COLUMN];
}

/* The map's other operands would be touched while the product still runs. */
static bool keeps_clear(const ops_graph *graph, const struct problem *problem, const struct map *map, int fed)
{
    const uintptr_t scratch = (uintptr_t)graph->ctx.workspace.data;
    const struct span workspace = {scratch, scratch + graph->ctx.workspace.size};
    const struct span unstored = opsi_span_in(map, &map->in[fed]), out = opsi_span_in(map, &map->out);
    for (int i = 0; i < map->count; i++) {
        const struct span input = opsi_span_in(map, &map->in[i]);
        if (i != fed && (meet(input, unstored) || meet(input, workspace)))
            return false;
    }
    return !meet(out, workspace) && !opsi_feeds_sums(graph->ctx.handle, problem, out);
}

/* Whether what the map's input holds is lost anyway, to the map itself or to a later step. */
static bool is_overwritten(const ops_graph *graph, const struct step *step, const struct operand *input)
{
    const struct map *const map = &step->problem.map;
    if (input->data == map->out.data) /* which a map allows only if they are the same elements */
        return true;
    const struct span span = opsi_span_in(map, input);
    enum fate fate = IGNORED;
    while (fate == IGNORED && (step = step->next))
        fate = opsi_fate_in(graph->ctx.handle, &step->problem, span);
    return fate == OVERWRITTEN;
}

/* Input `fed` becomes x0, and those before it move up. */
static uint8_t renumbered(int slot, int fed)
{
    return (uint8_t)(slot == fed ? 0 : slot + (slot < fed));
}

static void become_epilogue(struct map *product, const struct map *map, const struct matching *matching,
                            int fed)
{
    struct program *const program = &product->program;
    *program = map->program;
    program->inputs = 0;
    for (int i = 0; i < map->count; i++) {
        program->inputs |= (uint8_t)((map->program.inputs >> i & 1) << renumbered(i, fed));
        if (i != fed)
            product->in[renumbered(i, fed)] = opsi_on_matched_axes(matching, &map->in[i]);
    }
    for (struct instruction *next = program->code; next < program->code + program->length; next++)
        for (size_t i = 0; i < sizeof next->source; i++)
            next->source[i] = renumbered(next->source[i], fed);
    if (has_program(product))
        opsi_classify(program);
    product->count = map->count;
    product->out = opsi_on_matched_axes(matching, &map->out);
    if (!product->in[0].data)
        product->in[0].dtype = map->out.dtype;
}

static bool fuse_map(const ops_graph *graph, struct problem *problem, const struct step *next)
{
    struct product *const product = &problem->product; /* with which a convolution starts too */
    const struct map *const map = &next->problem.map;
    if (!has_no_epilogue(product) || !computes_alike(&product->map, map))
        return false;
    /* With no code, a map's value is its first input. */
    for (int fed = 0; fed < (has_program(map) ? map->count : 1); fed++) {
        struct matching matching;
        if (opsi_match(&matching, &product->map.out, product->map.shape, map, &map->in[fed]) &&
            stores_as_fast(&matching, &product->map, map) && keeps_clear(graph, problem, map, fed) &&
            is_overwritten(graph, next, &map->in[fed])) {
            become_epilogue(&product->map, map, &matching, fed);
            return true;
        }
    }
    return false;
}

static bool multiplies(const struct problem *problem)
{
    return problem->family == FAMILY_PRODUCT || (problem->family == FAMILY_CONV && !problem->conv.pool);
}

void opsi_fuse(ops_graph *graph)
{
    if (graph->recorder.backend->device == OPS_DEVICE_REFERENCE) /* its sums are wider than any output */
        return;
    for (struct step *step = graph->steps; step && step->next; step = step->next) {
        struct step *const next = step->next;
        if (multiplies(&step->problem) && next->problem.family == FAMILY_MAP &&
            fuse_map(graph, &step->problem, next)) {
            step->fused = next->first;
            step->out = next->out;
            step->next = next->next;
            opsi_host_free(&graph->recorder.settings, next);
        }
    }
}
