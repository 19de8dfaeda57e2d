/* Writes a kernel's arguments for a product, and launches it. */
#include "cuda/product/own.h"

#include "cuda/product/grid.h"
#include "cuda/product/select.h"
#include "cuda/runtime/script.h"
#include "dispatch/core/simplify.h"

#include <string.h>

_Static_assert(sizeof(struct gemv_arguments) <= GEMV_BYTES, "the launch is a quick one");

union scale opsi_cuda_scale_of(const struct product *product)
{
    return product->map.is_f64 ? (union scale){.f64 = {product->alpha, product->beta}}
                               : (union scale){.f32 = {(float)product->alpha, (float)product->beta}};
}

/* 0 for one that is absent, or an integer, which only a script loads. */
static unsigned type_of_input(const struct map *map, int i)
{
    return i < map->count && map->in[i].data && is_float(map->in[i].dtype) ? (unsigned)map->in[i].dtype : 0;
}

struct epilogue opsi_cuda_epilogue_of(const struct map *map)
{
    const struct form *form = &map->program.form;
    const bool scripted = has_program(map) && (map->is_f64 || !form->is_layer || reads_integers(map));
    return (struct epilogue){.out_type = (unsigned)map->out.dtype & 15U,
                             .addend_type = type_of_input(map, 0) & 15U,
                             .extra_type = type_of_input(map, 1) & 15U,
                             .activation = (scripted ? OP_COPY : form->activation) & 63U,
                             .merge = (scripted ? OP_COPY : form->merge) & 63U,
                             .scripted = scripted};
}

/* ---- Gemv kernels ---- */

static void write_short_script(struct gemv_arguments *arguments, const struct map *map)
{
    struct script script;
    opsi_cuda_encode_epilogue(&script, map);
    arguments->script.length = script.length;
    arguments->script.inputs = script.inputs;
    memcpy(arguments->script.step, script.step, (size_t)script.length * sizeof *script.step);
    memcpy(arguments->script.constant.f32, script.constant.f32, map->program.constant_count * sizeof(float));
}

void opsi_cuda_write_gemv(struct gemv_arguments *arguments, const struct product *product)
{
    const struct map *map = &product->map;
    *arguments = (struct gemv_arguments){.m = map->shape[ROW],
                                         .n = map->shape[COLUMN],
                                         .k = product->k,
                                         .early = product->b.constant,
                                         .epilogue = opsi_cuda_epilogue_of(map),
                                         .scale = opsi_cuda_scale_of(product),
                                         .a = plane_of(&product->a, COLUMN),
                                         .b = plane_of(&product->b, ROW),
                                         .out = plane_of(&map->out, COLUMN)};
    for (int i = 0; i < map->count; i++)
        arguments->in[i] = plane_of(&map->in[i], COLUMN);
    if (arguments->epilogue.scripted)
        write_short_script(arguments, map);
}

static struct launch plan_gemv(const struct gpu *gpu, const struct product *product,
                               const struct kernel *kernel, struct gemv_arguments *arguments)
{
    const struct gemv_grid grid = opsi_cuda_gemv_grid(gpu, product, kernel);
    opsi_cuda_write_gemv(arguments, product);
    arguments->ahead = grid.ahead;
    return grid.launch;
}

static struct launch plan_bundle_of_one(const struct gpu *gpu, const struct product *product,
                                        const struct kernel *kernel, struct bundle_arguments *arguments)
{
    *arguments = empty_bundle();
    arguments->early = product->b.constant;
    arguments->branch[0].distance = divisor_of(1);
    opsi_cuda_write_gemv(&arguments->branch[0].product, product);
    return opsi_cuda_bundle_grid(gpu, product, kernel, arguments, 1);
}

struct launch opsi_cuda_bundle_grid(const struct gpu *gpu, const struct product *whole,
                                    const struct kernel *kernel, struct bundle_arguments *arguments,
                                    int branches)
{
    return kernel->module == MODULE_INTEGER ? opsi_cuda_integer_grid(gpu, arguments, branches, kernel)
                                            : opsi_cuda_gemv_grid(gpu, whole, kernel).launch;
}

/* ---- The others ---- */

/* What a kernel wants of a factor. */
struct panel {
    int32_t dtype;
    int64_t lines, depth;
    bool may_cross;
};

static struct factor factor_of(const struct operand *operand, int rank, int k_axis, struct panel panel)
{
    const int line_axis = k_axis == ROW ? COLUMN : ROW;
    struct view view = view_of(operand, rank);
    const int64_t along = view.stride[k_axis], next = view.stride[line_axis];
    view.stride[ALONG_K] = along;
    view.stride[NEXT_LINE] = next;
    const bool across =
        panel.may_cross && !has_blocks(operand->dtype) && next != 0 && llabs(next) < llabs(along);
    const int64_t segments = across ? panel.depth : panel.lines, length = across ? panel.lines : panel.depth;
    return (struct factor){.view = view,
                           .across = across,
                           .chunked = view.dtype == panel.dtype &&
                                      in_chunks(operand, rank, across ? line_axis : k_axis),
                           .bytes = (uint32_t)(segments * (bytes_of(panel.dtype, length) + CHUNK))};
}

static struct launch plan_tiles(const struct gpu *gpu, const struct product *product,
                                const struct kernel *kernel, struct product_arguments *arguments)
{
    const struct map *map = &product->map;
    const bool is_wide = kernel->module == MODULE_WIDE, in_slabs = kernel->module == MODULE_QUANTISED;
    const int64_t rows = is_wide ? kernel->rows : smaller(map->shape[ROW], kernel->rows);
    const struct factor a = factor_of(&product->a, map->rank, COLUMN,
                                      (struct panel){kernel->a_type, rows, kernel->depth, is_wide});
    const struct factor b = factor_of(&product->b, map->rank, ROW,
                                      (struct panel){kernel->b_type, kernel->columns, kernel->depth, true});
    const bool in_segments = kernel->module == MODULE_DECODING;
    const struct grid grid = in_slabs      ? opsi_cuda_quantised_grid(gpu, product, kernel)
                             : in_segments ? opsi_cuda_decoding_grid(gpu, product, kernel)
                                           : opsi_cuda_tiled_grid(gpu, product, kernel, &a, &b);
    *arguments = (struct product_arguments){.m = map->shape[ROW],
                                            .n = map->shape[COLUMN],
                                            .k = product->k,
                                            .early = product->b.constant,
                                            .may_round = map->flags & OPS_FAST_MATH,
                                            .grain = in_slabs ? (uint8_t)grain_of(product) : 0,
                                            .tiling = grid.tiling,
                                            .a = a,
                                            .b = b,
                                            .scale = opsi_cuda_scale_of(product),
                                            .epilogue = opsi_cuda_epilogue_of(map),
                                            .axes = axes_of(map->shape, FIRST_BATCH, map->rank),
                                            .out = view_of(&map->out, map->rank)};
    if (in_segments)
        arguments->segments = opsi_cuda_stage_segments(product);
    for (int i = 0; i < map->count; i++)
        arguments->in[i] = view_of(&map->in[i], map->rank);
    if (arguments->epilogue.scripted)
        opsi_cuda_encode_epilogue(&arguments->script, map);
    return grid.launch;
}

/* ---- Plans ---- */

void opsi_cuda_plan_own(const struct gpu *gpu, const struct product *product, const struct kernel *kernel,
                        struct own_plan *plan)
{
    plan->in_halves = tile_count(&product->map, kernel) > INDEX_LIMIT;
    if (plan->in_halves)
        plan->launch = (struct launch){.kernel = kernel};
    else if (kernel->module == MODULE_GEMV)
        plan->launch = plan_gemv(gpu, product, kernel, &plan->arguments.gemv);
    else if (takes_bundles(kernel))
        plan->launch = plan_bundle_of_one(gpu, product, kernel, &plan->arguments.bundle);
    else
        plan->launch = plan_tiles(gpu, product, kernel, &plan->arguments.tiled);
}

/* NOLINTNEXTLINE(misc-no-recursion): each level halves the work */
ops_status opsi_cuda_run_own(const struct call *call, const struct product *product,
                             const struct own_plan *plan)
{
    if (!plan->in_halves)
        return opsi_cuda_launch(call, &plan->launch, &plan->arguments);
    const int axis = longest_axis(product->map.shape, product->map.rank);
    const int64_t ends[] = {0, product->map.shape[axis] / 2, product->map.shape[axis]};
    for (int i = 0; i < 2; i++) {
        const struct product half = slice_of(product, axis, ends[i], ends[i + 1] - ends[i]);
        struct own_plan own;
        opsi_cuda_plan_own(call->gpu, &half, plan->launch.kernel, &own);
        TRY(opsi_cuda_run_own(call, &half, &own));
    }
    return OPS_OK;
}

ops_status opsi_cuda_fall_back(const struct call *call, const struct product *product)
{
    struct product turned = *product;
    struct own_plan plan;
    if (opsi_cuda_better_transposed(&turned))
        opsi_product_transpose(&turned);
    opsi_cuda_plan_own(call->gpu, &turned, opsi_cuda_select_kernel(call->gpu, &turned), &plan);
    return opsi_cuda_run_own(call, &turned, &plan);
}
