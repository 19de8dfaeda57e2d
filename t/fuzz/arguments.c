/* Any call is refused with a message and nothing written, or writes its output and nothing else.
 *
 * No library can know whether a view's memory exists. So every call goes first to a backend that touches
 * nothing, and only one whose views are inside the arena goes on to the real ones. */
#include "dispatch/core/argument.h"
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

static void check_rows(const struct rows *rows)
{
    const struct map *const map = &rows->map;
    const enum row_operation operation = rows->operation;
    const int reduced = is_reduction(operation) ? rows->reduced_axes : 0;
    INSIST(map->rank >= 2 && map->rank <= OPS_MAX_RANK && map->count >= 1 && map->out.data);
    INSIST(reduced >= is_reduction(operation) && reduced <= map->rank && !has_blocks(map->out.dtype));
    int64_t elements = 1;
    for (int axis = 0; axis < OPS_MAX_RANK; axis++) {
        const int64_t size = map->shape[axis];
        INSIST(axis < map->rank ? size >= 1 || (size == 0 && axis == COLUMN && reduced == 1) : size == 1);
        INSIST(!__builtin_mul_overflow(elements, size, &elements));
        if (axis < reduced || size == 1)
            INSIST(map->out.stride[axis] == 0);
        else
            INSIST(map->out.stride[axis] != 0 || operation == ROW_SCATTER ||
                   (operation == ROW_TOP_K && axis == COLUMN));
        for (int i = 0; i < map->count; i++)
            INSIST(size > 1 || map->in[i].stride[axis] == 0);
    }
    const struct operand *const x = &map->in[ROW_X], *const indices = &map->in[ROW_INDEX];
    INSIST(operation == ROW_GATHER || (!x->packed && !has_blocks(x->dtype)));
    INSIST(!has_blocks(x->dtype) ||
           (!cuts_a_block(x->dtype, map->shape[COLUMN]) && (x->packed || x->stride[COLUMN] == 1)));
    INSIST(operation != ROW_TOP_K || (rows->top.k >= 1 && rows->top.k <= map->shape[COLUMN]));
    INSIST(operation != ROW_ROPE || rows->rope.pairs <= map->shape[COLUMN] / 2);
    if (operation == ROW_ROPE || operation == ROW_GATHER || operation == ROW_SCATTER)
        INSIST(is_index_type(indices->dtype) && indices->data && indices->stride[COLUMN] == 0);
}

static void check_attention(const struct attention *a)
{
    INSIST(a->sequences >= 1 && a->kv_heads >= 1 && a->heads >= a->kv_heads && a->heads % a->kv_heads == 0);
    INSIST(a->queries >= 1 && a->keys >= 0 && a->window >= 0 && isfinite(a->scale) && a->soft_cap >= 0);
    INSIST(a->size >= 0 && a->size <= MOST_HEAD_SIZE && a->value_size >= 1 &&
           a->value_size <= MOST_HEAD_SIZE);
    INSIST(a->out.data && (a->keys == 0 || a->v.data) && (a->size == 0 || a->q.data));
    const struct operand *const floats[] = {&a->out, &a->q, &a->k, &a->v, &a->bias, &a->sinks};
    for (size_t i = 0; i < sizeof floats / sizeof(void *); i++)
        INSIST(is_float(floats[i]->dtype) && (floats[i]->dtype == OPS_F64) == a->is_f64);
    INSIST(is_index_type(a->lengths.dtype) && is_index_type(a->starts.dtype));
}

static void check_conv(const struct conv *conv)
{
    const struct product *const product = &conv->product;
    const struct window_axis *const axes[] = {&conv->across, &conv->down};
    check_contract(&product->map);
    INSIST(product->map.rank == CONV_AXES && is_float(product->a.dtype) && !has_blocks(product->b.dtype));
    INSIST(conv->pool ? product->a.data && !product->b.data
                      : product->k == conv->channels * conv->across.size * conv->down.size);
    for (int i = 0; i < 2; i++)
        INSIST(axes[i]->size >= 1 && axes[i]->stride >= 1 && axes[i]->dilation >= 1 && axes[i]->before >= 0 &&
               axes[i]->after >= 0 && axes[i]->input >= 0);
}

static void check_map(const struct map *map)
{
    check_contract(map);
    INSIST(!has_blocks(map->out.dtype) ||
           (!cuts_a_block(map->out.dtype, map->shape[COLUMN]) && map->out.stride[COLUMN] == 1));
}

static ops_status dry_plan(const ops_context *ctx, struct problem *problem, void *plan)
{
    (void)ctx, (void)plan;
    switch (problem->family) {
    case FAMILY_PRODUCT: check_product(&problem->product); break;
    case FAMILY_ROWS: check_rows(&problem->rows); break;
    case FAMILY_ATTENTION: check_attention(&problem->attention); break;
    case FAMILY_CONV: check_conv(&problem->conv); break;
    default: check_map(&problem->map);
    }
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
    if (is_none(t))
        return true;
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
    const struct backend *const own = opened->handle->backend;
    struct backend backend = *own;
    backend.runs_at_once = !call.late;
    opened->handle->backend = &backend;
    const ops_context ctx = {opened->handle, {0}, call.workspace};
    const unsigned flags = call.kind == GATHER ? OPS_TRANS_B
                           : call.kind == GEMV ? (call.flags & OPS_TRANS_A ? 0 : OPS_TRANS_B)
                                               : call.flags;
    if (call.pack && call.kind == CONV)
        ops_pack_filters(&ctx, &call.tensor[B], packed_memory, sizeof packed_memory, call.tensor[B],
                         &call.sliding, flags);
    else if (call.pack)
        ops_pack(&ctx, &call.tensor[B], packed_memory, sizeof packed_memory, call.tensor[B], flags);
    const ops_status status = call_run(&call, &ctx);
    opened->handle->backend = own;
    if (status == OPS_OK)
        restore_elements(&call.tensor[OUT]);
    if (status == OPS_OK && call.kind == TOP_K && !is_none(&call.tensor[B]))
        restore_elements(&call.tensor[B]);
    if (status == OPS_OK && ctx.workspace.size > 0)
        memcpy(ctx.workspace.data, pristine + ((char *)ctx.workspace.data - arena), ctx.workspace.size);
    INSIST(memcmp(arena, pristine, ARENA) == 0);
    return status;
}

static void fill_arena(void)
{
    for (int i = 0; i < ARENA; i++)
        pristine[i] = (char)(i * 167 % 251);
    for (int i = 0; i < ARENA; i += (int)sizeof(int64_t))
        if (i % PART >= SMALL_INDICES)
            memcpy(pristine + i, &(int64_t){i % 3}, sizeof(int64_t));
    memcpy(arena, pristine, ARENA);
}

/* What only a backend that reads the indices can say: "indices[1] is 4, but table has 4 rows". */
static bool is_bad_index(ops_status status)
{
    const char *const reason = strstr(ops_last_error(), ", but ");
    return status == OPS_ERR_ARGUMENT && reason && strstr(reason, " has ");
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
        fill_arena();
    }
    struct call call;
    call_decode(&call, arena, data, size);

    struct backend backend = *real[0].handle->backend;
    static const struct solver dry_solver = {0, dry_plan, dry_run, NULL};
    for (int family = 0; family < FAMILY_COUNT; family++)
        backend.solver[family] = &dry_solver;
    backend.runs_at_once = false;
    ops_handle dry = *real[0].handle;
    dry.backend = &backend;
    size_t packed_size;
    INSIST(ops_pack_size(&dry, &packed_size, call.tensor[B], call.flags) != OPS_OK ||
           packed_size <= PTRDIFF_MAX);
    INSIST(ops_pack_filters_size(&dry, &packed_size, call.tensor[B], &call.sliding, call.flags) != OPS_OK ||
           packed_size <= PTRDIFF_MAX);
    const ops_status status = call_run(&call, &(ops_context){&dry, {0}, call.workspace});
    INSIST(status <= OPS_ERR_UNSUPPORTED);
    INSIST(status == OPS_OK || (strncmp(ops_last_error(), "ops_", 4) == 0 && strstr(ops_last_error(), ": ")));

    bool tame = call.workspace.size == 0 ||
                is_in_arena((double)(uintptr_t)call.workspace.data, (double)call.workspace.size);
    tame &= call.sliding.size[0] <= 64 && call.sliding.size[1] <= 64; /* the oracle visits a pool's padding */
    for (int i = 0; i < TENSORS; i++)
        tame &= is_tame(&call.tensor[i]);
    for (size_t i = 0; tame && i < sizeof real / sizeof *real; i++) {
        const ops_status for_real = run_for_real(call, &real[i]);
        INSIST(for_real == status || call.pack || (!call.late && is_bad_index(for_real)));
    }
    return 0;
}
