/* The weighted sums of a part's values, a run of keys at a time.
 *
 * Parameters: a vocabulary, and the kernels of elements. */
#include "cpu/attention/kernels/chains.h"

static void load_value_panel(char *to, const struct key_part *part, struct key_range keys, int column)
{
    const struct view from = view_at(part->values, keys.first, column);
    load(to, PANEL_PITCH, &from, keys.end - keys.first,
         smaller(TILE_COLUMNS, part->attention->value_size - column));
}

VECTOR_FN char *staged_value(const struct key_part *part, int key, int column)
{
    return part->staged_values + column * KEY_PART * REAL_SIZE + key * PANEL_PITCH;
}

static void stage_values(const struct key_part *part)
{
    for (int column = 0; column < part->attention->value_size; column += (int)TILE_COLUMNS)
        load_value_panel(staged_value(part, part->seen.first, column), part, part->seen, column);
}

/* Times 0, only what is not finite leaves a trace. */
static bool staged_values_are_finite(const struct key_part *part)
{
    vec trace = v_set(0);
    for (int column = 0; column < part->attention->value_size; column += LANES) {
        const int in_panel = column % (int)TILE_COLUMNS;
        for (int key = part->seen.first; key < part->seen.end; key++)
            trace += v_load(staged_value(part, key, column - in_panel) + in_panel * REAL_SIZE) * v_set(0);
    }
    return v_all(v_equal(trace, trace));
}

VECTOR_FN struct key_range common_keys(struct key_range a, struct key_range b)
{
    return (struct key_range){a.first > b.first ? a.first : b.first, smaller(a.end, b.end)};
}

/* For chains->rows rows, from `row` on. */
static void add_run(const struct key_part *part, const struct query_tile *tile, struct chains *chains,
                    int row, struct key_range keys)
{
    const int size = part->attention->value_size;
    const bool in_place = !part->staged_values && has_vector_rows(&part->values, size);
    chains->storage = in_place ? storage_of(part->values.dtype) : STORED_REAL;
    chains->b_pitch = in_place ? part->values.row_step : PANEL_PITCH;
    chains->depth = keys.end - keys.first;
    chains->a = tile->scores + (row * SCORE_PITCH + keys.first) * REAL_SIZE;
    for (int column = 0; column < size && keys.first < keys.end; column += chains->columns) {
        chains->columns = in_place ? size : smaller(TILE_COLUMNS, size - column);
        chains->sums = tile->summaries + row * tile->summary_pitch + SUMMARY_HEADER + column * REAL_SIZE;
        if (in_place) {
            chains->b = view_at(part->values, keys.first, 0).data;
        } else if (part->staged_values) {
            chains->b = staged_value(part, keys.first, column);
        } else {
            load_value_panel(tile->piece, part, keys, column);
            chains->b = tile->piece;
        }
        run_chains(chains);
    }
}

/* The scores are weights by now. A weight of 0 would not hide a NaN, so where rows differ in what they see of
 * a run, each takes it alone. Unless the order is fixed, one chain goes through the whole part. Then no cut
 * changes its bits, and the staged values that every row sees can be one run. */
static void add_values(const struct key_part *part, const struct query_tile *tile, struct chains *chains,
                       struct key_range keys)
{
    const struct key_range all_see =
        part->zeros_hide_values ? keys : common_keys(tile->seen[0], tile->seen[tile->rows - 1]);
    chains->mode = chains->reproducible ? CHAIN_ADD : CHAIN_CONTINUE;
    chains->a_pitch = SCORE_PITCH * REAL_SIZE;
    chains->sums_pitch = tile->summary_pitch;
    chains->ahead = lookahead_over(part->keys, (struct key_range){KEY_PART, 2 * KEY_PART},
                                   part->attention->size, part->has_next ? tile->fetches : FETCH_NOTHING);
    const bool joins_runs = !chains->reproducible && part->staged_values;
    for (struct key_range run = {keys.first, keys.first}; run.end < keys.end;) {
        run = (struct key_range){run.end, smaller(keys.end, (run.end / KEY_RUN + 1) * KEY_RUN)};
        if (joins_runs && run.first < all_see.first)
            run.end = all_see.first;
        else if (joins_runs && run.first < all_see.end)
            run.end = all_see.end;
        const bool together = run.first >= all_see.first && run.end <= all_see.end;
        chains->rows = together ? tile->rows : 1;
        for (int row = 0; row < tile->rows; row += chains->rows)
            add_run(part, tile, chains, row, together ? run : common_keys(run, tile->seen[row]));
    }
}
