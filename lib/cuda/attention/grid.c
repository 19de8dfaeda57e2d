/* Many rows of one 16-bit type go to tensor cores, and all else to the parts kernel. */
#include "cuda/attention/grid.h"

#include "cuda/attention/arguments.h"
#include "cuda/runtime/layout.h"

enum {
    MOST_PART_ROWS = 8,
    RESIDENT_BLOCKS = 2, /* in a multiprocessor: one computes while the other waits at a barrier */
    TALL_WAVES = 2 /* of blocks, from which the taller flash tile's fewer loads outweigh its coarser shares */
};

static int64_t rows_of(const struct attention *attention)
{
    return attention->queries * (attention->heads / attention->kv_heads);
}

static int64_t task_count(const struct attention *attention, int tile_rows)
{
    return attention->sequences * attention->kv_heads * divide_up(rows_of(attention), tile_rows);
}

/* The most that any one task sees. */
static int64_t most_parts(const struct attention *attention)
{
    const int64_t all = divide_up(attention->keys, KEY_PART);
    if (attention->window == 0 || attention->window > attention->keys)
        return all;
    return smaller(all,
                   divide_up((attention->causal ? 1 : 2) * attention->window + MOST_PART_ROWS, KEY_PART) + 1);
}

bool opsi_cuda_heads_in_chunks(const struct operand *operand, int size)
{
    return in_chunks(operand, SEQUENCE + 1, COLUMN) && bytes_of(operand->dtype, size) % CHUNK == 0;
}

/* ---- Tensor cores ---- */

static bool can_be_flash(const struct gpu *gpu, const struct attention *attention)
{
    const int32_t dtype = attention->q.dtype, out = attention->out.dtype;
    return attention->keys > 0 && attention->size > 0 &&
           (dtype == OPS_F16 || (dtype == OPS_BF16 && gpu->code_architecture >= AMPERE)) &&
           attention->k.dtype == dtype && attention->v.dtype == dtype && (out == dtype || out == OPS_F32) &&
           !(attention->flags & OPS_REPRODUCIBLE) && attention->keys < INDEX_LIMIT &&
           opsi_cuda_heads_in_chunks(&attention->q, attention->size) &&
           opsi_cuda_heads_in_chunks(&attention->k, attention->size) &&
           opsi_cuda_heads_in_chunks(&attention->v, attention->value_size) &&
           alignment_along(&attention->out, SEQUENCE + 1, COLUMN) >= 2 * dtype_size(out);
}

/* A flash block takes all its keys itself, so a few rows against many keys would leave most of the GPU idle.
 */
static bool is_worth_flash(const struct gpu *gpu, const struct attention *attention)
{
    return rows_of(attention) > MOST_PART_ROWS &&
           (most_parts(attention) <= 2 || 2 * task_count(attention, MOST_PART_ROWS) > gpu->multiprocessors);
}

/* The kernel is NULL if none suits. */
static struct launch flash_launch(const struct gpu *gpu, const struct attention *attention)
{
    const struct kernel *const end = opsi_cuda_kernels + KERNEL_COUNT;
    for (const struct kernel *kernel = opsi_cuda_kernels; kernel < end; kernel++) {
        if (kernel->module != MODULE_FLASH || kernel->a_type != attention->q.dtype ||
            kernel->depth < larger(attention->size, attention->value_size))
            continue;
        const int64_t tasks = task_count(attention, kernel->rows);
        const int64_t shared =
            (kernel->rows + (int64_t)FLASH_STAGES * 2 * kernel->columns) * (2 * kernel->depth + CHUNK);
        const bool may_be_tall = has_plain_scores(attention) && rows_of(attention) >= kernel->rows &&
                                 tasks >= (int64_t)TALL_WAVES * RESIDENT_BLOCKS * gpu->multiprocessors;
        if (shared <= gpu->shared_per_block && (kernel->rows == FLASH_ROWS || may_be_tall))
            return (struct launch){kernel, tasks, 1, FLASH_THREADS, shared};
    }
    return (struct launch){NULL, 0, 0, 0, 0};
}

/* ---- Parts ---- */

/* As parts.cu lays it out, after the rings. */
static int64_t bytes_beside_rings(const struct attention *attention, int rows)
{
    const int64_t columns = KEY_PART + PART_WARPS * (SLICE_ELEMENTS + 2) +
                            round_up(attention->size, CHUNK / 2) + attention->value_size;
    return columns * rows * (attention->is_f64 ? 8 : 4);
}

enum { STAGE_BYTES = KEY_PART * SLICE_BYTES };

/* Fewer rows read the keys again, which costs nothing while multiprocessors are idle. */
static const struct kernel *pick_parts(const struct gpu *gpu, const struct attention *attention)
{
    if (attention->is_f64)
        return KERNEL_NAMED(attention_parts_f64_1);
    int rows = 1;
    while (rows < MOST_PART_ROWS && rows < rows_of(attention) &&
           (double)task_count(attention, rows) * (double)most_parts(attention) > gpu->multiprocessors &&
           STAGE_BYTES + bytes_beside_rings(attention, 2 * rows) <= gpu->shared_per_block)
        rows *= 2;
    return opsi_cuda_find_kernel(MODULE_PARTS, OPS_F32, OPS_F32, rows);
}

static struct attention_grid parts_grid(const struct gpu *gpu, const struct attention *attention,
                                        int64_t room)
{
    const struct kernel *const kernel = pick_parts(gpu, attention);
    const int64_t tasks = task_count(attention, kernel->rows), parts = most_parts(attention);
    const int64_t fitting =
        attention->is_f64 ? 0
                          : smaller(room / tasks / ((attention->value_size + 2) * kernel->rows), INDEX_LIMIT);
    /* The reproducible order merges part by part, so there each needs a slot. */
    const bool slot_per_part = attention->flags & OPS_REPRODUCIBLE;
    const int64_t wanted = smaller(parts, (int64_t)RESIDENT_BLOCKS * gpu->multiprocessors / tasks);
    const int64_t shares = larger(1, slot_per_part && fitting < parts ? 1 : smaller(wanted, fitting));

    const int64_t beside = bytes_beside_rings(attention, kernel->rows);
    const int64_t half = gpu->shared_per_multiprocessor / RESIDENT_BLOCKS - gpu->shared_reserved - beside;
    const int64_t ring = half >= (int64_t)2 * STAGE_BYTES ? half : gpu->shared_per_block - beside;
    const int64_t stages = smaller(MAX_STAGES, ring / STAGE_BYTES);
    return (struct attention_grid){{kernel, tasks, shares, BLOCK_THREADS, stages * STAGE_BYTES + beside},
                                   (int)stages,
                                   (int)(shares == 1     ? 0
                                         : slot_per_part ? parts
                                                         : shares),
                                   slot_per_part};
}

struct attention_grid opsi_cuda_attention_grid(const struct gpu *gpu, const struct attention *attention,
                                               int64_t room)
{
    if (can_be_flash(gpu, attention) && is_worth_flash(gpu, attention)) {
        const struct launch launch = flash_launch(gpu, attention);
        if (launch.kernel)
            return (struct attention_grid){.launch = launch};
    }
    return parts_grid(gpu, attention, room);
}
