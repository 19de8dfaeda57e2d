/* Plans and runs products. One takes one of three routes: a kernel of the library's, cuBLAS, or cuBLAS by way
 * of the workspace. */
#include "cuda/product/solver.h"

#include "cuda/product/own.h"
#include "cuda/product/pack.h"
#include "cuda/product/routing.h"
#include "cuda/product/select.h"
#include "cuda/product/staging.h"
#include "cuda/runtime/layout.h"
#include "cuda/runtime/reach.h"
#include "cuda/vendor/cublas.h"
#include "dispatch/core/simplify.h"

#include <string.h>

enum {
    STAGING_PER_MULTIPROCESSOR = 512 << 10, /* bytes: sums for several waves of cuBLAS's largest tiles */
    MIN_STAGING = 8 << 20
};

enum route { OWN_KERNEL, CUBLAS, STAGED_CUBLAS };

struct product_plan {
    enum route route;
    union {
        struct own_plan own;
        struct matmul matmul;
        struct staging staging;
    };
};

/* ---- Planning ---- */

static ops_status check_factor(const struct call *call, const struct product *product,
                               const struct operand *factor, int k_axis)
{
    int64_t shape[OPS_MAX_RANK];
    memcpy(shape, product->map.shape, sizeof shape);
    shape[k_axis] = product->k;
    return opsi_cuda_check_operand(call, factor, product->map.rank, shape, READ);
}

/* With only the aligned part of the caller's workspace. */
static struct call vendor_call_of(const ops_context *ctx)
{
    struct call call = call_of(ctx);
    call.workspace = aligned_part(ctx->workspace, CUBLAS_ALIGNMENT);
    return call;
}

/* OWN_KERNEL if cuBLAS has no way at all. A slow way of its own comes after a staged one. */
static enum route plan_vendor(const struct call *call, const struct product *product,
                              struct product_plan *plan)
{
    const bool suits = opsi_cuda_suits_vendor(product);
    if (suits && opsi_cublas_plan(call, product, &plan->matmul))
        return CUBLAS;
    if (opsi_cuda_plan_staging(call, product, &plan->staging))
        return STAGED_CUBLAS;
    return !suits && opsi_cublas_plan(call, product, &plan->matmul) ? CUBLAS : OWN_KERNEL;
}

/* x0 + x1 with no bias is cuBLAS's own sum with C, which saves a second pass. */
static void make_residual_the_addend(struct product *product)
{
    struct map *const map = &product->map;
    const struct form *const form = &map->program.form;
    if (map->in[0].data || !has_program(map) || !form->is_layer || form->activation != OP_COPY ||
        form->merge != OP_ADD || map->in[1].dtype != OPS_F32 || map->out.dtype != OPS_F32)
        return;
    map->in[0] = map->in[1];
    map->count = 1;
    product->beta = 1;
    clear_program(&map->program);
}

static ops_status try_vendor(const ops_context *ctx, struct product *product, struct product_plan *plan)
{
    const struct call call = vendor_call_of(ctx);
    if (call.workspace.data)
        TRY(opsi_cuda_check_bytes(&call, "the workspace", ctx->workspace.data, ctx->workspace.size, WRITE));
    make_residual_the_addend(product);
    /* cuBLAS needs out's rows contiguous. */
    const bool turns = product->map.out.stride[ROW] == 1 && may_transpose(product);
    if (turns)
        opsi_product_transpose(product);
    plan->route = plan_vendor(&call, product, plan);
    if (turns && plan->route == OWN_KERNEL)
        opsi_product_transpose(product);
    return OPS_OK;
}

static ops_status plan_product(const ops_context *ctx, struct problem *problem, void *memory)
{
    const struct call call = call_of(ctx);
    struct product *const product = &problem->product;
    struct product_plan *const plan = memory;
    if (product->b.packed)
        product->b = opsi_cuda_packed_view(product->b, product->k);
    TRY(check_factor(&call, product, &product->a, COLUMN));
    TRY(check_factor(&call, product, &product->b, ROW));
    TRY(opsi_cuda_check_map(&call, &product->map));
    if (opsi_cuda_better_transposed(product))
        opsi_product_transpose(product);

    const struct kernel *kernel = opsi_cuda_select_kernel(call.gpu, product);
    plan->route = OWN_KERNEL;
    if (opsi_cuda_goes_to_vendor(call.gpu, product, kernel))
        TRY(try_vendor(ctx, product, plan));
    if (plan->route == OWN_KERNEL)
        opsi_cuda_plan_own(call.gpu, product, kernel, &plan->own);
    return OPS_OK;
}

/* ---- Running ---- */

static const char *path_of(const ops_context *ctx, const void *memory)
{
    const struct product_plan *const plan = memory;
    (void)ctx;
    return plan->route == OWN_KERNEL ? opsi_cuda_path_of(plan->own.launch.kernel) : "cublas";
}

static ops_status run_product(const ops_context *ctx, const struct problem *problem, const void *memory)
{
    const struct call call = vendor_call_of(ctx);
    const struct product *const product = &problem->product;
    const struct product_plan *const plan = memory;
    if (plan->route == OWN_KERNEL)
        return opsi_cuda_run_own(&call, product, &plan->own);
    if (plan->route == STAGED_CUBLAS)
        return opsi_cuda_run_staged(&call, product, &plan->staging);
    bool declined;
    TRY(opsi_cublas_run(&call, product, &plan->matmul, &declined));
    return declined ? opsi_cuda_fall_back(&call, product) : OPS_OK;
}

const struct solver opsi_cuda_product_solver = {sizeof(struct product_plan), plan_product, run_product,
                                                path_of};

/* ---- A handle's part ---- */

ops_status opsi_cuda_open_products(ops_handle *handle)
{
    struct gpu *gpu = handle->state;
    const ops_vendor vendor = handle->settings.vendor;
    const ops_status status = vendor == OPS_VENDOR_NEVER ? OPS_OK : opsi_cublas_open(gpu, &handle->settings);
    if (status != OPS_OK && (vendor == OPS_VENDOR_ALWAYS || status == OPS_ERR_MEMORY))
        return status;
    handle->layout = PACKED_LAYOUT;
    gpu->cublas_always = vendor == OPS_VENDOR_ALWAYS;
    if (!gpu->cublas) {
        opsi_describe(handle, ", no cuBLAS (%s)", status == OPS_OK ? "not asked for" : ops_last_error());
        return OPS_OK;
    }
    const size_t version = opsi_cublas_version(gpu);
    opsi_describe(handle, ", cuBLAS %zu.%zu.%zu", version / 10000, version / 100 % 100, version % 100);
    const int64_t staging = larger(MIN_STAGING, (int64_t)gpu->multiprocessors * STAGING_PER_MULTIPROCESSOR);
    handle->workspace_size = (size_t)(cublas_workspace_size(gpu) + staging);
    return OPS_OK;
}

void opsi_cuda_close_products(ops_handle *handle)
{
    struct gpu *gpu = handle->state;
    if (gpu->cublas)
        opsi_cublas_close(gpu, &handle->settings);
}
