/* Takes a bundle whose products would each go to a gemv kernel, and makes one launch of it. */
#include "cuda/product/bundle.h"

#include "cuda/product/grid.h"
#include "cuda/product/own.h"
#include "cuda/product/pack.h"
#include "cuda/product/routing.h"
#include "cuda/product/select.h"

_Static_assert((int)BUNDLE_BRANCHES == (int)MOST_BRANCHES, "the kernels take any bundle");

/* Per multiprocessor. Each block makes the norm again, which with more of them costs more than a launch. */
enum { MOST_NORMING_BLOCKS = 24 };

struct bundle_plan {
    struct launch launch;
    struct bundle_arguments arguments;
};

static bool is_inexact_f32(const struct map *map)
{
    return !map->is_f64 && !(map->flags & OPS_REPRODUCIBLE);
}

/* ---- Products ---- */

/* NULL unless the product's own kernel takes bundles, or is a gemv whose twin does. Which kernel suits
 * quantised weights depends on the columns of the whole bundle. */
static const struct kernel *kernel_for(const struct gpu *gpu, struct product product, int64_t all_columns)
{
    const int64_t m = product.map.shape[ROW], n = product.map.shape[COLUMN];
    if (is_quantised(product.b.dtype))
        product.map.shape[COLUMN] = all_columns;
    const struct kernel *kernel = opsi_cuda_select_kernel(gpu, &product);
    if (opsi_cuda_goes_to_vendor(gpu, &product, kernel))
        return NULL;
    if (kernel->module == MODULE_GEMV && !is_unaligned_gemv(kernel))
        kernel = opsi_cuda_find_kernel(MODULE_BUNDLE, kernel->a_type, kernel->b_type, m);
    if (!kernel || !takes_bundles(kernel) || (m > 1 && kernel->rows == 1))
        return NULL;
    return kernel->module == MODULE_INTEGER || n % kernel->columns == 0 ? kernel : NULL;
}

/* ---- Tails ---- */

static struct by_head by_head_of(const struct operand *operand)
{
    const struct view view = view_of(operand, HEAD + 1);
    return (struct by_head){
        view.data, view.dtype, {view.stride[COLUMN], view.stride[ROW], view.stride[HEAD]}};
}

static struct tail_arguments arguments_of(const struct tail *tail, int64_t limit)
{
    return (struct tail_arguments){by_head_of(&tail->out), by_head_of(&tail->index),
                                   divisor_of(tail->rows->map.shape[COLUMN]), limit};
}

static bool plan_tails(struct branch_arguments *arguments, const struct branch *branch, int half_tile)
{
    const struct rows *const rope = branch->rope.rows, *const scatter = branch->scatter.rows;
    bool early = true;
    arguments->distance = divisor_of(1);
    if (rope) {
        const int64_t pairs = rope->rope.pairs;
        if (!is_inexact_f32(&rope->map) || 2 * pairs != rope->map.shape[COLUMN] ||
            (!rope->rope.interleaved && pairs % half_tile != 0))
            return false;
        arguments->distance = divisor_of(rope->rope.interleaved ? 1 : pairs);
        arguments->rope = arguments_of(&branch->rope, rope->rope.places);
        arguments->cosines = plane_of(&rope->rope.cosines, COLUMN);
        arguments->sines = plane_of(&rope->rope.sines, COLUMN);
        early = branch->rope.index.constant && rope->rope.cosines.constant && rope->rope.sines.constant;
    }
    if (scatter) {
        const int32_t dtype = scatter->map.out.dtype;
        if (!is_float(dtype) || dtype == OPS_F64)
            return false;
        arguments->scatter = arguments_of(&branch->scatter, scatter->table.count);
        arguments->table_step = bytes_of(dtype, scatter->table.stride);
        early = early && branch->scatter.index.constant;
    }
    arguments->tails = !rope && !scatter ? NO_TAILS : early ? EARLY_TAILS : LATE_TAILS;
    return true;
}

/* ---- The norm ---- */

static bool set_row(struct row *row, const struct operand *operand)
{
    *row = (struct row){operand->data, operand->dtype};
    return !operand->data || in_chunks(operand, 1, COLUMN);
}

/* The block's warps must hold the row between them. */
static bool plan_norm(struct bundle_plan *plan, const struct gpu *gpu, const struct rows *norm)
{
    const struct map *const map = &norm->map;
    const int64_t k = map->shape[COLUMN], shares = divide_up(k, NORM_DEPTH);
    const bool is_integer_gemv = plan->launch.kernel->module == MODULE_INTEGER;
    struct norm_arguments *const arguments = &plan->arguments.norm;
    arguments->centres = norm->operation == ROW_LAYER_NORM;
    arguments->epsilon = (float)norm->epsilon;
    arguments->inverse_k = (float)(1 / (double)k);
    plan->arguments.early &= !map->in[ROW_GAMMA].data || map->in[ROW_GAMMA].constant;
    if (!is_integer_gemv)
        plan->launch.threads = smaller(larger(plan->launch.threads, shares * WARP), MAX_GEMV_THREADS);
    return is_inexact_f32(map) && map->shape[ROW] == 1 &&
           shares <= plan->launch.threads / WARP * (is_integer_gemv ? NORM_UNITS : 1) &&
           plan->launch.blocks <= (int64_t)MOST_NORMING_BLOCKS * gpu->multiprocessors &&
           set_row(&arguments->x, &map->in[ROW_X]) && set_row(&arguments->gamma, &map->in[ROW_GAMMA]) &&
           set_row(&arguments->beta, &map->in[ROW_BETA]);
}

/* ---- The whole ---- */

static bool plan_bundle(const ops_context *ctx, const struct bundle *bundle, void *memory)
{
    const struct gpu *const gpu = ctx->handle->state;
    struct bundle_plan *const plan = memory;
    struct bundle_arguments *const arguments = &plan->arguments;
    const struct kernel *kernel = NULL;
    struct product product;
    int64_t columns = 0, all_columns = 0;
    for (int i = 0; i < bundle->count; i++)
        all_columns += smaller(bundle->branch[i].product->map.shape[COLUMN], INDEX_LIMIT);
    if (all_columns >= INDEX_LIMIT)
        return false;
    *arguments = empty_bundle();
    for (int i = 0; i < bundle->count; i++) {
        const struct branch *const branch = &bundle->branch[i];
        struct branch_arguments *const own = &arguments->branch[i];
        product = *branch->product;
        if (product.b.packed)
            product.b = opsi_cuda_packed_view(product.b, product.k);
        const struct kernel *const wanted = kernel_for(gpu, product, all_columns);
        if (!wanted || (i > 0 && wanted != kernel) || !plan_tails(own, branch, wanted->columns / 2))
            return false;
        kernel = wanted;
        opsi_cuda_write_gemv(&own->product, &product);
        arguments->early &= product.b.constant;
        columns += product.map.shape[COLUMN];
        arguments->first_block[i] =
            (uint32_t)((columns - (branch->reads_previous ? 0 : product.map.shape[COLUMN])) /
                       kernel->columns);
        if (branch->reads_previous) {
            if (own[-1].product.b.stride[NEXT_LINE] != own->product.b.stride[NEXT_LINE] ||
                own[-1].product.b.dtype != own->product.b.dtype)
                return false;
            own[-1].feeds_next = true;
            own->product.epilogue.extra_type = 0;
        }
    }
    product.map.shape[COLUMN] = columns;
    plan->launch = opsi_cuda_bundle_grid(gpu, &product, kernel, arguments, bundle->count);
    return !bundle->norm || plan_norm(plan, gpu, bundle->norm);
}

static ops_status run_bundle(const ops_context *ctx, const void *memory)
{
    const struct call call = call_of(ctx);
    const struct bundle_plan *const plan = memory;
    return opsi_cuda_launch(&call, &plan->launch, &plan->arguments);
}

static const char *path_of(const ops_context *ctx, const void *memory)
{
    const struct bundle_plan *const plan = memory;
    (void)ctx;
    return opsi_cuda_path_of(plan->launch.kernel);
}

const struct bundler opsi_cuda_bundler = {sizeof(struct bundle_plan), plan_bundle, run_bundle, path_of};
