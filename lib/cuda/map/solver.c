/* Plans and runs maps: by the channels kernel where that suits, and otherwise as a sweep. */
#include "cuda/map/solver.h"

#include "cuda/map/channels.h"
#include "cuda/map/sweep.h"
#include "cuda/runtime/layout.h"
#include "cuda/runtime/reach.h"
#include "cuda/runtime/script.h"

struct map_plan {
    bool by_channels;
    struct launch launch;
    union {
        struct channel_arguments channels;
        struct sweep sweep;
    };
};

/* All but the script. */
static void describe(struct sweep *sweep, const struct map *map)
{
    *sweep = (struct sweep){.rank = map->rank,
                            .is_f64 = map->is_f64,
                            .needs_libm = map->program.form.calls_libm,
                            .exact = map->flags & OPS_REPRODUCIBLE};
    for (int axis = 0; axis < map->rank; axis++)
        sweep->shape[axis] = map->shape[axis];
    sweep->arguments.copies_integers =
        !has_program(map) && is_integer(map->out.dtype) && is_integer(map->in[0].dtype);
    sweep->arguments.out = view_of(&map->out, map->rank);
    for (int i = 0; i < map->count; i++)
        sweep->arguments.in[i] = view_of(&map->in[i], map->rank);
}

/* 1 unless it copies to or from blocks. Rows of OPS_I8 that lie as blocks do are widened faster as such. */
static int64_t block_length_of(const struct map *map)
{
    const struct operand *in = &map->in[0];
    if (has_program(map))
        return 1;
    if (map_has_blocks(map))
        return type_of(has_blocks(in->dtype) ? in->dtype : map->out.dtype)->block_length;
    const bool like_blocks = in->dtype == OPS_I8 && map->out.dtype != OPS_I8 &&
                             map->shape[COLUMN] % SHORTEST_BLOCK == 0 &&
                             alignment_along(in, map->rank, COLUMN) >= 2;
    return like_blocks ? SHORTEST_BLOCK : 1;
}

static void count_in_blocks(struct sweep *sweep, int64_t length)
{
    struct view *const sides[] = {&sweep->arguments.out, &sweep->arguments.in[0]};
    sweep->arguments.block_shift = (uint32_t)__builtin_ctzll((uint64_t)length);
    sweep->shape[COLUMN] >>= sweep->arguments.block_shift;
    for (int i = 0; i < 2; i++)
        sides[i]->stride[COLUMN] *= has_blocks(sides[i]->dtype) ? 1 : length;
}

static void plan_map(const struct gpu *gpu, const struct map *map, struct map_plan *plan)
{
    plan->launch = opsi_cuda_plan_channels(map, &plan->channels);
    plan->by_channels = plan->launch.kernel != NULL;
    if (plan->by_channels)
        return;
    describe(&plan->sweep, map);
    opsi_cuda_encode_map(&plan->sweep.arguments.script, map);
    count_in_blocks(&plan->sweep, block_length_of(map));
    plan->launch = opsi_cuda_plan_sweep(gpu, &plan->sweep);
}

static ops_status run_map(const struct call *call, const struct map_plan *plan)
{
    return plan->by_channels ? opsi_cuda_launch(call, &plan->launch, &plan->channels)
                             : opsi_cuda_run_sweep(call, &plan->sweep, &plan->launch);
}

static ops_status plan_problem(const ops_context *ctx, struct problem *problem, void *plan)
{
    const struct call call = call_of(ctx);
    TRY(opsi_cuda_check_map(&call, &problem->map));
    plan_map(call.gpu, &problem->map, plan);
    return OPS_OK;
}

static const char *path_of(const ops_context *ctx, const void *memory)
{
    const struct map_plan *const plan = memory;
    (void)ctx;
    return plan->launch.kernel ? opsi_cuda_path_of(plan->launch.kernel) : "cuda, in pieces";
}

static ops_status run_problem(const ops_context *ctx, const struct problem *problem, const void *plan)
{
    (void)problem;
    const struct call call = call_of(ctx);
    return run_map(&call, plan);
}

const struct solver opsi_cuda_map_solver = {sizeof(struct map_plan), plan_problem, run_problem, path_of};

ops_status opsi_cuda_run_map(const struct call *call, const struct map *map)
{
    struct map_plan plan;
    plan_map(call->gpu, map, &plan);
    return run_map(call, &plan);
}

ops_status opsi_cuda_copy_matrix(const struct call *call, const struct operand *to,
                                 const struct operand *from, const int64_t shape[2], int inner)
{
    struct map copy = {.rank = 2,
                       .count = from != NULL,
                       .is_f64 = to->dtype == OPS_F64,
                       .shape = {shape[inner], shape[!inner], 1, 1, 1, 1},
                       .out = {.data = to->data, .dtype = to->dtype, .stride = {1, to->stride[!inner]}}};
    if (from)
        copy.in[0] = (struct operand){
            .data = from->data, .dtype = from->dtype, .stride = {from->stride[inner], from->stride[!inner]}};
    else
        copy.program = (struct program){
            .length = 1, .constant_count = 1, .code = {{OP_COPY, FIRST_TEMPORARY, {FIRST_CONSTANT}}}};
    return opsi_cuda_run_map(call, &copy);
}

ops_status opsi_cuda_second_pass(const struct call *call, const struct map *map, const struct operand *sums,
                                 double beta)
{
    struct sweep sweep;
    describe(&sweep, map);
    if (map->in[0].data) {
        sweep.arguments.in[map->count] = view_of(sums, map->rank);
        opsi_cuda_encode_second_pass(&sweep.arguments.script, map, beta);
    } else {
        sweep.arguments.in[0] = view_of(sums, map->rank);
        opsi_cuda_encode_map(&sweep.arguments.script, map);
    }
    const struct launch launch = opsi_cuda_plan_sweep(call->gpu, &sweep);
    return opsi_cuda_run_sweep(call, &sweep, &launch);
}
