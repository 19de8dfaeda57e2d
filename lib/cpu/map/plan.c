/* Every choice that a map involves, and the thresholds behind them. */
#include "config.h"

#include "cpu/map/plan.h"

#include "cpu/elements/move.h"
#include "cpu/map/stack.h"
#include "cpu/map/terms.h"
#include "dispatch/core/form.h"
#include "dispatch/core/simplify.h"

/* A thread's least share, in elements: about what waking it costs. */
enum { LEAST_SHARE = 16384, LONG_SHARE = 16 * LEAST_SHARE };

/* In elements. Setting out on a patch costs about as much as computing a small one. */
enum { SMALL_PATCH = 256 };

/* In elements. Each run of streaming stores ends in a line that must first be read, and a patch in a fence.
 */
enum { LEAST_STREAMED_ROW = 1024, LEAST_STREAMED_PATCH = 16384 };

/* A copy within a type only moves bits, so wide integers can take the ways of floats. */
static bool copies_in_f64(const struct kernel_set *set, struct map *map)
{
    struct operand *const in = &map->in[0];
    const bool keeps_bits = set->f32->lanes > 1; /* x87 would make a signalling NaN quiet */
    if (keeps_bits && in->dtype == OPS_I32 && map->out.dtype == OPS_I32)
        in->dtype = map->out.dtype = OPS_F32;
#ifndef WITHOUT_DOUBLE
    if (keeps_bits && in->dtype == OPS_I64 && map->out.dtype == OPS_I64)
        in->dtype = map->out.dtype = OPS_F64;
#endif
    return takes_f64_kernels(map->out.dtype, in->dtype);
}

/* If the first axis of the batch would make low stacks, the longest moves before it. */
static void plan_stacks(struct map_plan *plan, struct map *map)
{
    const int64_t matrix = map->shape[COLUMN] * map->shape[ROW];
    const bool moves = plan->method == MAP_MOVE;
    enum { MOST_LAYERS = 64 };
    if (matrix >= (plan->method == MAP_TERMS_FIRST ? SMALL_PATCH / 4 : 2 * SMALL_PATCH) ||
        (!moves && matrix * (map->count + 1) * (int64_t)sizeof(double) > STAGED_BYTES))
        return;
    int longest = FIRST_BATCH;
    for (int axis = FIRST_BATCH + 1; axis < map->rank && matrix * map->shape[longest] < 2 * SMALL_PATCH;
         axis++)
        longest = map->shape[axis] > map->shape[longest] ? axis : longest;
    const int64_t layers = size_of_axes(map, FIRST_BATCH, longest);
    plan->layers = layers <= MOST_LAYERS ? (int)layers : 1;
    for (int axis = longest; axis > FIRST_BATCH; axis--)
        opsi_swap_axes(map, axis, axis - 1);
    plan->method = moves ? MAP_MOVE_STACKS : MAP_EVALUATE_STACKS;
    plan->grain = (int)matrix * plan->layers;
}

static bool has_long_runs(const struct map *map, const struct kernels *kernels)
{
    const int64_t columns = map->shape[COLUMN], patch = columns * map->shape[ROW];
    return is_float(map->out.dtype) && dtype_size(map->out.dtype) == kernels->real_size &&
           map->out.stride[COLUMN] == 1 && patch >= LEAST_STREAMED_PATCH &&
           (columns >= LEAST_STREAMED_ROW || (has_program(map) && map->out.stride[ROW] == columns));
}

/* Vectors are better at other strides, but have no way to a scattered output. */
static bool only_moves(const struct map *map)
{
    const int64_t step = map->in[0].stride[COLUMN];
    return map->in[0].dtype == map->out.dtype &&
           (step == 1 || map->out.stride[COLUMN] != 1 || (step == 0 && map->shape[COLUMN] >= LEAST_FILLED));
}

/* Terms and stacks take more of the C stack than a microcontroller has. */
static bool may_stage(const struct map_plan *plan)
{
    return HAS_VECTOR_SETS && plan->kernels->lanes > 1 && plan->elements >= SMALL_PATCH;
}

static enum map_method choose_method(const struct map_plan *plan, const struct map *map)
{
    if (!has_program(map))
        return only_moves(map) && !plan->streaming ? MAP_MOVE : MAP_EVALUATE;
    if (may_stage(plan) && opsi_has_broadcast_term(map))
        return MAP_TERMS_FIRST;
    return map->program.form.is_affine && plan->kernels->map.affine ? MAP_AFFINE : MAP_EVALUATE;
}

static bool calls_libm_for_each(const struct program *program, bool is_f64)
{
    for (const struct instruction *next = program->code; next < program->code + program->length; next++) {
        const int power = next->source[1] - FIRST_CONSTANT;
        if (comes_from_libm(next->opcode, is_f64) && (is_f64 || next->opcode > OP_TAN) &&
            !(next->opcode == OP_POW && power >= 0 && is_small_power(program->constant[power])))
            return true;
    }
    return false;
}

static bool is_general(const struct map *map)
{
    for (int i = 0; i < map->count; i++)
        if (is_scattered(&map->in[i], false) && map->in[i].stride[ROW] != 1)
            return true;
    return is_scattered(&map->out, true) || calls_libm_for_each(&map->program, map->is_f64);
}

struct map_plan opsi_plan_map(const struct cpu *cpu, struct map *map)
{
    const int64_t elements = map->shape[COLUMN] * map->shape[ROW] * batch_count(map);
    /* With a grain of CACHE_LINE elements, two threads seldom write to one line. No grain may cut a block. */
    struct map_plan plan = {.kernels = cpu->set->f32,
                            .method = MAP_BLOCKS,
                            .elements = elements,
                            .shares =
                                finer_share_count(team_share_count(&cpu->team, (double)elements, LEAST_SHARE),
                                                  (double)elements, LONG_SHARE),
                            .grain = CACHE_LINE};
    if (map_has_blocks(map)) {
        plan.grain = LONGEST_BLOCK;
        plan.is_general = map->out.dtype != OPS_Q8_0;
        return plan;
    }
    plan.kernels = kernels_for(cpu->set, has_program(map) ? map->is_f64 : copies_in_f64(cpu->set, map));
    plan.streaming = is_worth_streaming(&cpu->tuning, map, elements) && has_long_runs(map, plan.kernels);
    plan.method = choose_method(&plan, map);
    plan.is_general = elements >= SMALL_PATCH && is_general(map);
    if (map->rank > 2 && may_stage(&plan))
        plan_stacks(&plan, map);
    return plan;
}
