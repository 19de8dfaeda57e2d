/* Fills the slots of contract.h.
 *
 * Parameters: a vocabulary, and the kernels of elements. */
#include "cpu/attention/kernels/scores.h"
#include "cpu/attention/kernels/values.h"
#include "cpu/attention/kernels/weights.h"

_Static_assert((int)TILE_ROWS <= MOST_TILE_ROWS && KEY_PART + LANES <= SCORE_PITCH, "the contract has room");

/* A piece also holds a row of the bias. */
enum { PIECE_REALS = PIECE_DEPTH * TILE_COLUMNS > KEY_PART ? PIECE_DEPTH *TILE_COLUMNS : KEY_PART };

static void stage_part(struct key_part *part, bool rows_differ)
{
    stage_keys(part);
    stage_values(part);
    part->zeros_hide_values = rows_differ && staged_values_are_finite(part);
}

static void summarise_part(const struct key_part *part, const struct query_tile *tile)
{
    const struct key_range keys = {tile->seen[0].first, tile->seen[tile->rows - 1].end};
    struct chains chains;
    chains.reproducible = part->attention->flags & OPS_REPRODUCIBLE;
    score_keys(part, tile, &chains, keys);
    weigh_tile(part->attention, tile, keys);
    add_values(part, tile, &chains, keys);
}

static const struct attention_kernels attention_kernels = {
    .tile_rows = TILE_ROWS,
    .panel_columns = TILE_COLUMNS,
    .piece_bytes = PIECE_REALS * REAL_SIZE,
    .stage = stage_part,
    .summarise = summarise_part,
    .start = start_total,
    .merge = merge_summary,
    .finish = finish_total,
};
