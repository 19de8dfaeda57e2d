/* Takes a block of rows through the keys: each part, and in it each tile. */
#include "cpu/attention/block.h"

#include <math.h>

struct row {
    int64_t query, head;
};

static struct row row_at(const struct query_block *block, int number)
{
    const int64_t row = block->first_row + number, group = block->plan->group;
    return (struct row){row / group, block->kv_head * group + row % group};
}

static struct row next_row(const struct query_block *block, struct row row)
{
    const int64_t group = block->plan->group;
    return row.head + 1 < (block->kv_head + 1) * group ? (struct row){row.query, row.head + 1}
                                                       : (struct row){row.query + 1, row.head + 1 - group};
}

static struct view view_of_row(const struct query_block *block, const struct operand *operand, int64_t head,
                               int64_t row)
{
    const int64_t offset = block->sequence * operand->stride[SEQUENCE] + head * operand->stride[HEAD] +
                           row * operand->stride[ROW];
    return view_of_elements(operand, operand->data + offset * dtype_size(operand->dtype));
}

static int64_t place_or(const struct operand *places, int64_t sequence, int64_t otherwise)
{
    return places->data ? index_at(places, sequence * places->stride[COLUMN]) : otherwise;
}

struct query_block opsi_query_block(const struct attention *attention, const struct attention_plan *plan,
                                    int64_t number)
{
    const int64_t head = number / plan->head_blocks;
    struct query_block block = {.attention = attention,
                                .plan = plan,
                                .sequence = head / attention->kv_heads,
                                .kv_head = head % attention->kv_heads,
                                .first_row =
                                    (plan->head_blocks - 1 - number % plan->head_blocks) * plan->block_rows};
    block.rows = (int)least(plan->block_rows, plan->rows - block.first_row);
    const int64_t length = place_or(&attention->lengths, block.sequence, attention->keys);
    block.has_bad_length = length < 0 || length > attention->keys;
    if (block.has_bad_length)
        return block;
    const int64_t start = place_or(&attention->starts, block.sequence, length - attention->queries);
    block.band = band_of(attention->queries, length, start, attention->causal, attention->window);
    const int64_t first = first_seen(block.band, row_at(&block, 0).query);
    const int64_t end = end_of_seen(block.band, row_at(&block, block.rows - 1).query);
    block.first_part = first / KEY_PART;
    block.end_part = first < end ? (end - 1) / KEY_PART + 1 : block.first_part;
    return block;
}

/* A sink of NaN makes the whole row NaN. */
void opsi_start_block(const struct query_block *block, char *totals)
{
    const struct operand *const sinks = &block->attention->sinks;
    float stand_in = block->has_bad_length ? NAN : -INFINITY;
    const struct view all = sinks->data && !block->has_bad_length
                                ? view_of_elements(sinks, sinks->data)
                                : (struct view){(char *)&stand_in, OPS_F32, 0, 0};
    struct row row = row_at(block, 0);
    for (int i = 0; i < block->rows; i++, row = next_row(block, row), totals += block->plan->summary_pitch) {
        const struct view sink = view_at(all, 0, (ptrdiff_t)row.head);
        block->plan->kernels->attention->start(totals, &sink, block->attention->value_size);
    }
}

void opsi_finish_block(const struct query_block *block, char *totals)
{
    struct row row = row_at(block, 0);
    for (int i = 0; i < block->rows; i++, row = next_row(block, row), totals += block->plan->summary_pitch) {
        const struct view out = view_of_row(block, &block->attention->out, row.head, row.query);
        block->plan->kernels->attention->finish(&out, totals, block->attention->value_size);
    }
}

/* Head by head, which is how they usually lie. */
static void load_queries(const struct query_block *block, char *to)
{
    const struct attention_plan *const plan = block->plan;
    const int heads = (int)least(plan->group, block->rows);
    struct row row = row_at(block, 0);
    for (int i = 0; i < heads; i++, row = next_row(block, row), to += plan->query_pitch) {
        const struct view queries = view_of_row(block, &block->attention->q, row.head, row.query);
        plan->kernels->elements.load(to, heads * plan->query_pitch, &queries,
                                     (block->rows - i - 1) / heads + 1, block->attention->size);
    }
}

static struct key_range seen_in_part(struct band band, int64_t first_query, int64_t last_query,
                                     int64_t first_key)
{
    return (struct key_range){(int)clamped(first_seen(band, first_query) - first_key, 0, KEY_PART),
                              (int)clamped(end_of_seen(band, last_query) - first_key, 0, KEY_PART)};
}

/* Where heads lie side by side, a head's rows are far apart, and the processor would wait for each. Always
 * inlined: GCC drops calls to a function that only prefetches. */
__attribute__((always_inline)) static inline void prefetch_output(const struct query_block *block,
                                                                  struct row row)
{
    const struct view out = view_of_row(block, &block->attention->out, row.head, row.query);
    const ptrdiff_t size = block->attention->value_size * out.column_step;
    for (ptrdiff_t at = 0; out.column_step == dtype_size(out.dtype) && at < size; at += CACHE_LINE)
        __builtin_prefetch(out.data + at, 0, 2);
}

static void attend_tiles(const struct query_block *block, const struct key_part *part, int64_t first_key,
                         char *scratch, char *kept)
{
    const struct attention_plan *const plan = block->plan;
    const struct attention_kernels *const kernels = plan->kernels->attention;
    const struct operand *const bias = &block->attention->bias;
    struct query_tile tile = {.query_pitch = plan->query_pitch,
                              .summary_pitch = plan->summary_pitch,
                              .scores = scratch + plan->at.scores,
                              .piece = scratch};
    struct row row = row_at(block, 0);
    /* Even heights, since a tile of one or two rows is slow. */
    for (int done = 0, left = (block->rows - 1) / plan->tile_rows + 1; left > 0; left--, done += tile.rows) {
        tile.rows = (block->rows - done + left - 1) / left;
        for (int i = 0; i < tile.rows; i++, row = next_row(block, row)) {
            tile.seen[i] = seen_in_part(block->band, row.query, row.query, first_key);
            if (plan->staged && !part->has_next)
                prefetch_output(block, row);
            tile.bias[i] =
                bias->data
                    ? view_at(view_of_row(block, bias, row.head, row.query), 0, (ptrdiff_t)first_key).data
                    : NULL;
        }
        if (!kept && tile.seen[0].first == tile.seen[tile.rows - 1].end)
            continue;
        tile.fetches = done == 0 ? plan->fetches : FETCH_NOTHING;
        tile.queries = scratch + plan->at.queries + done * tile.query_pitch;
        tile.summaries = kept ? kept + done * tile.summary_pitch : scratch + plan->at.summaries;
        kernels->summarise(part, &tile);
        for (int i = 0; !kept && i < tile.rows; i++)
            kernels->merge(scratch + plan->at.totals + (done + i) * tile.summary_pitch,
                           tile.summaries + i * tile.summary_pitch, block->attention->value_size);
    }
}

void opsi_attend_parts(const struct query_block *block, int64_t first, int64_t end, char *scratch, char *kept)
{
    const struct attention *const attention = block->attention;
    const struct attention_plan *const plan = block->plan;
    const int64_t first_query = row_at(block, 0).query, last_query = row_at(block, block->rows - 1).query;
    if (first < end && attention->size > 0)
        load_queries(block, scratch + plan->at.queries);
    for (int64_t number = first; number < end; number++) {
        const int64_t key = number * KEY_PART;
        struct key_part part = {
            .attention = attention,
            .keys = view_of_row(block, &attention->k, block->kv_head, key),
            .values = view_of_row(block, &attention->v, block->kv_head, key),
            .seen = seen_in_part(block->band, first_query, last_query, key),
            .has_next = number + 1 < end,
            .staged_keys = plan->staged ? scratch + plan->at.keys : NULL,
            .staged_values = plan->staged ? scratch + plan->at.values : NULL,
        };
        const struct key_range all_see = seen_in_part(block->band, last_query, first_query, key);
        if (plan->staged)
            plan->kernels->attention->stage(&part,
                                            all_see.first != part.seen.first || all_see.end != part.seen.end);
        attend_tiles(block, &part, key, scratch,
                     kept ? kept + (number - first) * plan->block_rows * plan->summary_pitch : NULL);
    }
}
