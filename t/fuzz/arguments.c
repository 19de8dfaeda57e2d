/* Any call is refused with a message and nothing written, or writes its output and nothing else.
 *
 * No library can know whether a view's memory exists. So every call goes first to a backend that touches
 * nothing, and only one whose views are inside the arena goes on to the real ones. */
#include "dispatch/core/backend.h"
#include "fuzz/call.h"

#include <math.h>
#include <string.h>

static _Alignas(PACKED_ALIGNMENT) char arena[ARENA], pristine[ARENA], packed_memory[16 * PART];

static void check_contract(const struct map *map)
{
    INSIST(map->rank >= 2 && map->rank <= OPS_MAX_RANK && map->count <= MAX_INPUTS && map->out.data);
    for (int axis = 0; axis < OPS_MAX_RANK; axis++) {
        INSIST(axis < map->rank ? map->shape[axis] >= 1 : map->shape[axis] == 1);
        INSIST((map->shape[axis] == 1) == (map->out.stride[axis] == 0));
        for (int i = 0; i < map->count; i++)
            INSIST(map->shape[axis] > 1 || map->in[i].stride[axis] == 0);
    }
}

static void check_product(const struct product *product)
{
    const struct operand *const a = &product->a, *const b = &product->b;
    check_contract(&product->map);
    INSIST(product->k > 0 ? a->data && b->data : product->k == 0 && !a->data && !b->data);
    INSIST(!a->packed && !is_quantised(a->dtype) && !is_quantised(product->map.out.dtype));
    INSIST(!has_blocks(b->dtype) ||
           (!cuts_a_block(b->dtype, product->k) && (b->packed || b->stride[ROW] == 1)));
}

static ops_status dry_plan(const ops_context *ctx, struct problem *problem, void *plan)
{
    const struct map *const map = &problem->map;
    (void)ctx, (void)plan;
    if (problem->family == FAMILY_PRODUCT) {
        check_product(&problem->product);
        return OPS_OK;
    }
    check_contract(map);
    INSIST(!has_blocks(map->out.dtype) ||
           (!cuts_a_block(map->out.dtype, map->shape[COLUMN]) && map->out.stride[COLUMN] == 1));
    return OPS_OK;
}

static ops_status dry_run(const ops_context *ctx, const struct problem *problem, const void *plan)
{
    (void)ctx, (void)problem, (void)plan;
    return OPS_OK;
}

static bool is_in_arena(double first, double size)
{
    return first >= (double)(uintptr_t)arena && first + size <= (double)(uintptr_t)(arena + ARENA);
}

/* In the arena, and quick to go through. */
static bool is_tame(const ops_tensor *t)
{
    if (t->rank < 0 || t->rank > OPS_MAX_RANK || t->layout != 0)
        return false;
    const double block = (double)dtype_size(t->dtype),
                 element = block / fmax(type_of(t->dtype)->block_length, 1);
    double elements = 1, below = 0, span = 0;
    for (int axis = 0; axis < t->rank; axis++) {
        const double reach = ((double)t->shape[axis] - 1) * (double)t->stride[axis] * element;
        elements *= fabs((double)t->shape[axis]);
        below += fmin(reach, 0);
        span += fabs(reach);
    }
    return elements == 0 ||
           (elements <= 4096 && is_in_arena((double)(uintptr_t)t->data + below, span + block));
}

static void restore_elements(const ops_tensor *t)
{
    int64_t count = 1;
    for (int axis = 0; axis < t->rank; axis++)
        if (t->shape[axis] == 0)
            return;
    for (int axis = 0; axis < t->rank; axis++)
        count *= t->shape[axis];
    for (int64_t i = 0; i < count; i += type_of(t->dtype)->block_length) {
        int64_t offset = 0, rest = i;
        for (int axis = t->rank - 1; axis >= 0; rest /= t->shape[axis--])
            offset += rest % t->shape[axis] * t->stride[axis];
        const ptrdiff_t at = (char *)t->data + bytes_of(t->dtype, offset) - arena;
        memcpy(arena + at, pristine + at, (size_t)dtype_size(t->dtype));
    }
}

static ops_status run_for_real(struct call call, const ops_context *opened)
{
    const ops_context ctx = {opened->handle, {0}, call.workspace};
    const unsigned flags = call.kind == GEMV ? (call.flags & OPS_TRANS_A ? 0 : OPS_TRANS_B) : call.flags;
    if (call.pack)
        ops_pack(&ctx, &call.tensor[B], packed_memory, sizeof packed_memory, call.tensor[B], flags);
    const ops_status status = call_run(&call, &ctx);
    if (status == OPS_OK)
        restore_elements(&call.tensor[OUT]);
    if (status == OPS_OK && ctx.workspace.size > 0)
        memcpy(ctx.workspace.data, pristine + ((char *)ctx.workspace.data - arena), ctx.workspace.size);
    INSIST(memcmp(arena, pristine, ARENA) == 0);
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const ops_config configs[] = {
        {.device = OPS_DEVICE_CPU, .vendor = OPS_VENDOR_NEVER, .threads = 1, .isa = "generic"},
        {.device = OPS_DEVICE_CPU, .vendor = OPS_VENDOR_NEVER, .threads = 1},
        {.device = OPS_DEVICE_REFERENCE, .threads = 1}};
    static ops_context real[sizeof configs / sizeof *configs];
    if (!real[0].handle) {
        for (size_t i = 0; i < sizeof real / sizeof *real; i++)
            INSIST(ops_open(&real[i], &configs[i]) == OPS_OK);
        for (int i = 0; i < ARENA; i++)
            arena[i] = pristine[i] = (char)(i * 167 % 251);
    }
    struct call call;
    call_decode(&call, arena, data, size);

    struct backend backend = *real[0].handle->backend;
    static const struct solver dry_solver = {0, dry_plan, dry_run};
    for (int family = 0; family < FAMILY_COUNT; family++)
        backend.solver[family] = &dry_solver;
    ops_handle dry = *real[0].handle;
    dry.backend = &backend;
    size_t packed_size;
    INSIST(ops_pack_size(&dry, &packed_size, call.tensor[B], call.flags) != OPS_OK ||
           packed_size <= PTRDIFF_MAX);
    const ops_status status = call_run(&call, &(ops_context){&dry, {0}, call.workspace});
    INSIST(status <= OPS_ERR_UNSUPPORTED);
    INSIST(status == OPS_OK || (strncmp(ops_last_error(), "ops_", 4) == 0 && strstr(ops_last_error(), ": ")));

    bool tame = call.workspace.size == 0 ||
                is_in_arena((double)(uintptr_t)call.workspace.data, (double)call.workspace.size);
    for (int i = 0; i < TENSORS; i++)
        tame &= is_tame(&call.tensor[i]);
    for (size_t i = 0; tame && i < sizeof real / sizeof *real; i++)
        INSIST(run_for_real(call, &real[i]) == status || call.pack);
    return 0;
}
