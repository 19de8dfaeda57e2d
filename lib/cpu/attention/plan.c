/* Sizes the blocks and tiles of attention to the scratch memory and the threads. */
#include "cpu/attention/plan.h"

/* Staging a part costs about as much as this many tiles save by it. */
enum { LEAST_STAGED_TILES = 4 };
/* Taller blocks stage each key less often, but their queries and totals crowd it out of the cache. */
enum { MOST_BLOCK_TILES = 96 };
/* Under a causal mask blocks differ in their work, so threads need several each to end together. For that
 * they are cut down to this many tiles. */
enum { BLOCKS_PER_THREAD = 4, LEAST_SHARED_TILES = 12 };

static int in_lines(int bytes)
{
    return (int)round_up(bytes, CACHE_LINE);
}

/* Rows for a block, given how many fit. */
static int64_t block_height(const struct attention_plan *plan, int64_t kv_heads, int threads, int fitting)
{
    const int64_t wanted = threads > 1 ? divide_up((int64_t)BLOCKS_PER_THREAD * threads, kv_heads) : 1;
    const int64_t shared = greatest(plan->rows / wanted, LEAST_SHARED_TILES * plan->tile_rows);
    const int64_t most_tiles = least(least(shared, fitting) / plan->tile_rows, MOST_BLOCK_TILES);
    if (plan->rows <= least(shared, least(fitting, MOST_BLOCK_TILES * plan->tile_rows)))
        return plan->rows;
    const int64_t tiles = divide_up(plan->rows, plan->tile_rows);
    return divide_up(tiles, divide_up(tiles, most_tiles)) * plan->tile_rows;
}

void opsi_plan_attention(struct attention_plan *plan, const struct cpu *cpu,
                         const struct attention *attention, size_t workspace)
{
    plan->set = set_for(cpu, attention->flags, attention->is_f64);
    const struct kernels *const kernels = plan->kernels = opsi_row_kernels_for(plan->set, attention->is_f64);
    const int real_size = kernels->real_size;
    const size_t share = workspace / (size_t)cpu->team.size / CACHE_LINE * CACHE_LINE;
    plan->on_stack = share < STACK_SCRATCH;
    const int scratch = plan->on_stack ? STACK_SCRATCH : share < FULL_SCRATCH ? (int)share : FULL_SCRATCH;

    plan->group = attention->heads / attention->kv_heads;
    plan->rows = plan->group * attention->queries;
    plan->query_pitch = in_lines(attention->size * real_size);
    plan->summary_pitch = SUMMARY_HEADER + in_lines(attention->value_size * real_size);
    const int score_pitch = SCORE_PITCH * real_size, block_row = plan->query_pitch + plan->summary_pitch;

    /* One row of the largest heads fits on the stack. */
    plan->at.scores = kernels->attention->piece_bytes;
    const int fitting = (scratch - plan->at.scores) / (score_pitch + plan->summary_pitch + block_row);
    plan->tile_rows = (int)least(kernels->attention->tile_rows, fitting);
    plan->at.summaries = plan->at.scores + plan->tile_rows * score_pitch;
    plan->at.keys = plan->at.summaries + plan->tile_rows * plan->summary_pitch;

    const int key_bytes = KEY_PART * attention->size * real_size;
    const int value_bytes =
        KEY_PART * (int)round_up(attention->value_size, kernels->attention->panel_columns) * real_size;
    const int least_staged = LEAST_STAGED_TILES * plan->tile_rows;
    plan->staged = plan->rows >= least_staged && attention->size > 0 &&
                   plan->at.keys + key_bytes + value_bytes + least_staged * block_row <= scratch;
    plan->fetches = plan->staged                  ? FETCH_NOTHING
                    : cpu->tuning.follows_streams ? FETCH_NEIGHBOURS
                                                  : FETCH_QUARTERS;
    plan->at.values = plan->at.keys + (plan->staged ? key_bytes : 0);
    plan->at.queries = plan->at.values + (plan->staged ? value_bytes : 0);

    const int64_t kv_heads = attention->sequences * attention->kv_heads;
    plan->block_rows =
        (int)block_height(plan, kv_heads, cpu->team.size, (scratch - plan->at.queries) / block_row);
    plan->head_blocks = divide_up(plan->rows, plan->block_rows);
    plan->blocks = kv_heads * plan->head_blocks;
    plan->at.totals = plan->at.queries + plan->block_rows * plan->query_pitch;
    plan->at.end = plan->at.totals + plan->block_rows * plan->summary_pitch;
}
