/* One 16-bit type goes to tensor cores, by the decode or the flash kernel, and all else to the parts kernel.
 */
#include "cuda/attention/grid.h"

#include "cuda/attention/arguments.h"
#include "cuda/runtime/layout.h"

enum {
    MOST_PART_ROWS = 8,
    MOST_SHARES = WARP,    /* that the merge takes in one go */
    MERGE_STEPS = 1,       /* of the decode kernel, that take as long as a merge after it */
    BRIEF_STEPS = 3,       /* that one block ends sooner than several could */
    LEAST_FLASH_STEPS = 5, /* in a share, to make up for its slots and the merge */
    RESIDENT_BLOCKS = 2,   /* in a multiprocessor: one computes while the other waits at a barrier */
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
static int64_t most_keys(const struct attention *attention, int tile_rows)
{
    if (attention->window == 0 || attention->window > attention->keys)
        return attention->keys;
    return smaller(attention->keys, (attention->causal ? 1 : 2) * attention->window + tile_rows);
}

static int64_t most_parts(const struct attention *attention)
{
    return smaller(divide_up(attention->keys, KEY_PART),
                   divide_up(most_keys(attention, MOST_PART_ROWS), KEY_PART) + 1);
}

/* For each task of a launch. */
static int64_t slots_in(int64_t room, const struct attention *attention, struct launch launch)
{
    return smaller(room / launch.blocks / ((int64_t)(attention->value_size + 2) * launch.kernel->rows),
                   INDEX_LIMIT);
}

bool opsi_cuda_heads_in_chunks(const struct operand *operand, int size)
{
    return in_chunks(operand, SEQUENCE + 1, COLUMN) && bytes_of(operand->dtype, size) % CHUNK == 0;
}

/* ---- Tensor cores ---- */

static bool suits_tensor_cores(const struct gpu *gpu, const struct attention *attention)
{
    const int32_t dtype = attention->q.dtype;
    return (dtype == OPS_F16 || (dtype == OPS_BF16 && gpu->code_architecture >= AMPERE)) &&
           attention->k.dtype == dtype && attention->v.dtype == dtype &&
           !(attention->flags & OPS_REPRODUCIBLE) && attention->size > 0 && attention->keys > 0 &&
           attention->keys < INDEX_LIMIT && opsi_cuda_heads_in_chunks(&attention->q, attention->size) &&
           opsi_cuda_heads_in_chunks(&attention->k, attention->size) &&
           opsi_cuda_heads_in_chunks(&attention->v, attention->value_size);
}

static bool suits(const struct gpu *gpu, const struct attention *attention, const struct kernel *kernel,
                  int64_t shared)
{
    return kernel->a_type == attention->q.dtype &&
           kernel->depth >= larger(attention->size, attention->value_size) && shared <= gpu->shared_per_block;
}

/* Shares each task's keys out until every multiprocessor has a block, if each then has the least keys. */
static struct attention_grid shared_out(const struct gpu *gpu, const struct attention *attention,
                                        struct launch launch, int64_t least_keys, int64_t room)
{
    const int64_t steps = most_keys(attention, launch.kernel->rows) / least_keys;
    const int64_t shares = smaller(smaller(gpu->multiprocessors / launch.blocks, steps),
                                   smaller(slots_in(room, attention, launch), MOST_SHARES));
    launch.block_rows = larger(shares, 1);
    launch.in_turn =
        steps > 0 ||
        launch.blocks > gpu->multiprocessors; /* an uneven start would cost more than a late one */
    return (struct attention_grid){.launch = launch, .slots = shares > 1 ? (int)shares : 0};
}

/* A cluster has fewer blocks than the GPU has room for, but needs no merge after it. Where there are lengths,
 * it is judged on a cache that is half full. */
static struct attention_grid share_decoding(const struct gpu *gpu, const struct attention *attention,
                                            struct launch launch, int64_t room)
{
    const int64_t all_steps = divide_up(most_keys(attention, DECODE_ROWS), launch.kernel->columns);
    const int64_t steps = attention->lengths.data ? divide_up(all_steps, 2) : all_steps;
    const struct attention_grid merged = shared_out(gpu, attention, launch, launch.kernel->columns, room);
    while (launch.block_rows < smaller(all_steps, most_in_cluster(gpu)) &&
           2 * launch.block_rows * launch.blocks <= gpu->multiprocessors)
        launch.block_rows *= 2;
    launch.clustered = launch.block_rows > 1;
    if (all_steps > BRIEF_STEPS &&
        (merged.slots > 0 ? divide_up(steps, launch.block_rows) > divide_up(steps, merged.slots) + MERGE_STEPS
                          : !launch.clustered))
        return merged;
    return (struct attention_grid){.launch = launch};
}

/* These two give a NULL kernel if none suits. */
static struct attention_grid decode_grid(const struct gpu *gpu, const struct attention *attention,
                                         int64_t room)
{
    for (const struct kernel *kernel = opsi_cuda_kernels; kernel < opsi_cuda_kernels + KERNEL_COUNT;
         kernel++) {
        const int64_t shared = (int64_t)2 * kernel->columns * (2 * kernel->depth + CHUNK);
        if (kernel->module != MODULE_DECODE || !suits(gpu, attention, kernel, shared))
            continue;
        const struct launch launch = {.kernel = kernel,
                                      .blocks = task_count(attention, DECODE_ROWS),
                                      .block_rows = 1,
                                      .threads = BLOCK_THREADS,
                                      .shared_bytes = shared};
        return share_decoding(gpu, attention, launch, room);
    }
    return (struct attention_grid){.slots = 0};
}

static struct attention_grid flash_grid(const struct gpu *gpu, const struct attention *attention,
                                        int64_t room)
{
    const int32_t out = attention->out.dtype;
    const bool stores_pairs = (out == attention->q.dtype || out == OPS_F32) &&
                              alignment_along(&attention->out, SEQUENCE + 1, COLUMN) >= 2 * dtype_size(out);
    for (const struct kernel *kernel = opsi_cuda_kernels;
         stores_pairs && kernel < opsi_cuda_kernels + KERNEL_COUNT; kernel++) {
        const int64_t shared =
            (kernel->rows + (int64_t)FLASH_STAGES * 2 * kernel->columns) * (2 * kernel->depth + CHUNK);
        if (kernel->module != MODULE_FLASH || !suits(gpu, attention, kernel, shared))
            continue;
        const int64_t tasks = task_count(attention, kernel->rows);
        const struct launch launch = {
            .kernel = kernel, .blocks = tasks, .threads = FLASH_THREADS, .shared_bytes = shared};
        const int64_t resident = (int64_t)RESIDENT_BLOCKS * gpu->multiprocessors;
        const bool may_be_tall = has_plain_scores(attention) && rows_of(attention) >= kernel->rows &&
                                 launch.blocks >= TALL_WAVES * resident;
        if (kernel->rows == FLASH_ROWS || may_be_tall)
            return shared_out(gpu, attention, launch, (int64_t)LEAST_FLASH_STEPS * kernel->columns, room);
    }
    return (struct attention_grid){.slots = 0};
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
        attention->is_f64 ? 0 : slots_in(room, attention, (struct launch){.kernel = kernel, .blocks = tasks});
    /* The reproducible order merges part by part, so there each needs a slot. */
    const bool slot_per_part = attention->flags & OPS_REPRODUCIBLE;
    const int64_t wanted =
        smaller(smaller(parts, MOST_SHARES), (int64_t)RESIDENT_BLOCKS * gpu->multiprocessors / tasks);
    const int64_t shares = larger(1, slot_per_part && fitting < parts ? 1 : smaller(wanted, fitting));

    const int64_t beside = bytes_beside_rings(attention, kernel->rows);
    const int64_t half = gpu->shared_per_multiprocessor / RESIDENT_BLOCKS - gpu->shared_reserved - beside;
    const int64_t ring = half >= (int64_t)2 * STAGE_BYTES ? half : gpu->shared_per_block - beside;
    const int64_t stages = smaller(MAX_STAGES, ring / STAGE_BYTES);
    return (struct attention_grid){{.kernel = kernel,
                                    .blocks = tasks,
                                    .block_rows = shares,
                                    .threads = BLOCK_THREADS,
                                    .shared_bytes = stages * STAGE_BYTES + beside,
                                    .in_turn = shares > 1},
                                   (int)stages,
                                   (int)(shares == 1     ? 0
                                         : slot_per_part ? parts
                                                         : shares),
                                   slot_per_part};
}

struct attention_grid opsi_cuda_attention_grid(const struct gpu *gpu, const struct attention *attention,
                                               int64_t room)
{
    struct attention_grid grid = {.slots = 0};
    if (suits_tensor_cores(gpu, attention)) {
        if (rows_of(attention) > (int64_t)2 * DECODE_ROWS)
            grid = flash_grid(gpu, attention, room);
        if (!grid.launch.kernel)
            grid = decode_grid(gpu, attention, room);
    }
    return grid.launch.kernel ? grid : parts_grid(gpu, attention, room);
}
