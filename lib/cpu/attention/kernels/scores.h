/* The dot products of a tile's queries with the keys of a part. Each key has a lane, so that its sum is one
 * chain, and keys must therefore be transposed: once for many tiles, or in registers, or piece by piece.
 *
 * Parameters: a vocabulary, and the kernels of elements. */
#include "cpu/attention/kernels/chains.h"

/* Keys that are transposed in registers at once. Short vectors need two squares to hide the chains' latency.
 */
enum { KEY_SQUARES = LANES >= 8 ? 1 : 2, KEY_GROUP = KEY_SQUARES * LANES };
/* As v_add_sums takes them. */
enum { DOT_KEYS = 4 };

static void load_key_panel(char *to, const struct key_part *part, struct key_range keys, int element,
                           int depth)
{
    const struct view from = view_at(part->keys, keys.first, element);
    load(to, PANEL_PITCH, &(struct view){from.data, from.dtype, from.column_step, from.row_step}, depth,
         smaller(TILE_COLUMNS, keys.end - keys.first));
}

/* The first panel starts at the first key that is seen. */
static void stage_keys(const struct key_part *part)
{
    const int size = part->attention->size;
    char *to = part->staged_keys;
    for (struct key_range keys = part->seen; keys.first < keys.end; keys.first += (int)TILE_COLUMNS) {
        load_key_panel(to, part, keys, 0, size);
        to += size * PANEL_PITCH;
    }
}

static void score_staged(const struct key_part *part, struct chains *chains, char *scores,
                         struct key_range keys)
{
    chains->depth = part->attention->size;
    for (int at = (keys.first - part->seen.first) / LANES * LANES; part->seen.first + at < keys.end;
         at += chains->columns) {
        const int key = part->seen.first + at, column = at % (int)TILE_COLUMNS;
        chains->columns = smaller((int)TILE_COLUMNS - column, keys.end - key);
        chains->b = part->staged_keys + ((at - column) * chains->depth + column) * REAL_SIZE;
        chains->sums = scores + key * REAL_SIZE;
        run_chains(chains);
    }
}

static void score_in_pieces(const struct key_part *part, struct chains *chains, const struct query_tile *tile,
                            struct key_range keys)
{
    chains->b = tile->piece;
    for (; keys.first < keys.end; keys.first += (int)TILE_COLUMNS) {
        chains->columns = smaller(TILE_COLUMNS, keys.end - keys.first);
        chains->sums = tile->scores + keys.first * REAL_SIZE;
        for (int element = 0; element < part->attention->size; element += PIECE_DEPTH) {
            chains->mode = element == 0 ? CHAIN_SET : CHAIN_CONTINUE;
            chains->depth = smaller(PIECE_DEPTH, part->attention->size - element);
            chains->a = tile->queries + element * REAL_SIZE;
            load_key_panel(tile->piece, part, keys, element, chains->depth);
            run_chains(chains);
        }
    }
}

VECTOR_FN void load_keys(enum storage storage, vec square[LANES], const char *keys, ptrdiff_t pitch)
{
    UNROLL
    for (int key = 0; key < LANES; key++, keys += pitch) {
        keys = opaque(keys);
        square[key] = load_as(storage, keys, LANES);
    }
}

/* The storage is no constant here: a branch costs little beside a transpose, whose code is long. */
VECTOR_FN void score_square(int rows, enum storage storage, vec sum[TILE_ROWS], const char *keys,
                            ptrdiff_t pitch, const char *queries, ptrdiff_t query_pitch, ptrdiff_t last)
{
    vec square[LANES];
    if (storage == STORED_F16)
        load_keys(STORED_F16, square, keys, pitch);
    else if (storage == STORED_BF16)
        load_keys(STORED_BF16, square, keys, pitch);
    else
        load_keys(STORED_REAL, square, keys, pitch);
    v_transpose(square);
    UNROLL
    for (int element = 0; element < LANES; element++) {
        UNROLL
        for (int i = 0; i < rows; i++)
            sum[i] =
                v_fma(v_set(((const real *)(queries + (i + 1 < rows ? i : last) * query_pitch))[element]),
                      square[element], sum[i]);
    }
}

/* The last group overlaps the one before it, so as to end with the keys. A tile that is one row lower
 * repeats its last. */
VECTOR_FN void score_groups(int rows, enum storage storage, const struct key_part *part,
                            const struct query_tile *tile, struct key_range keys, struct lookahead ahead)
{
    const ptrdiff_t last = rows > 2 ? tile->rows - 1 : rows - 1;
    const int size = part->attention->size;
    const ptrdiff_t pitch = part->keys.row_step, query_pitch = tile->query_pitch;
    for (; keys.first < keys.end; keys.first += KEY_GROUP) {
        const int key = smaller(keys.first, keys.end - KEY_GROUP);
        const char *from = part->keys.data + key * pitch;
        vec sum[KEY_SQUARES][TILE_ROWS];
        UNROLL
        for (int i = 0; i < KEY_SQUARES * rows; i++)
            sum[i / rows][i % rows] = v_set(0);
        for (int element = 0; element < size; element += LANES, from += LANES * stored_size(storage)) {
            UNROLL
            for (int j = 0; j < KEY_SQUARES; j++) {
                look_ahead(&ahead, LANES * LANES * (int)stored_size(storage));
                score_square(rows, storage, sum[j], from + j * LANES * pitch, pitch,
                             tile->queries + element * REAL_SIZE, query_pitch, last);
            }
        }
        UNROLL
        for (int i = 0; i < KEY_SQUARES * rows; i++)
            v_store((real *)tile->scores + (i % rows + 1 < rows ? i % rows : last) * SCORE_PITCH + key +
                        i / rows * LANES,
                    sum[i / rows][i % rows]);
    }
}

/* With the elements in the lanes nothing is transposed, but the order of the sum depends on the set. */
VECTOR_FN void score_dots(int rows, enum storage storage, const struct key_part *part,
                          const struct query_tile *tile, struct key_range keys, struct lookahead ahead)
{
    const int size = part->attention->size;
    const ptrdiff_t pitch = part->keys.row_step, query_pitch = tile->query_pitch;
    for (; keys.first < keys.end; keys.first += DOT_KEYS) {
        const int key = smaller(keys.first, keys.end - DOT_KEYS);
        const char *from = part->keys.data + key * pitch, *queries = tile->queries;
        vec sum[DOT_ROWS][DOT_KEYS];
        UNROLL
        for (int i = 0; i < rows * DOT_KEYS; i++)
            sum[i / DOT_KEYS][i % DOT_KEYS] = v_set(0);
        for (int left = size; left > 0;
             left -= LANES, from += LANES * stored_size(storage), queries += VECTOR_SIZE) {
            look_ahead(&ahead, DOT_KEYS * LANES * (int)stored_size(storage));
            vec query[DOT_ROWS];
            UNROLL
            for (int i = 0; i < rows; i++)
                query[i] = v_in_register(v_load(queries + i * query_pitch));
            UNROLL
            for (int j = 0; j < DOT_KEYS; j++) {
                const vec elements = v_in_register(load_as(storage, from + j * pitch, LANES));
                UNROLL
                for (int i = 0; i < rows; i++)
                    sum[i][j] = v_multiply_add(query[i], elements, sum[i][j]);
            }
        }
        UNROLL
        for (int i = 0; i < rows; i++) {
            real dots[DOT_KEYS] = {0};
            v_add_sums(dots, sum[i]);
            memcpy((real *)tile->scores + i * SCORE_PITCH + key, dots, sizeof dots);
        }
    }
}

/* The transpose takes most of the time and the code, so few heights get their own. */
VECTOR_FN void score_transposing(enum storage storage, const struct key_part *part,
                                 const struct query_tile *tile, struct key_range keys, struct lookahead ahead)
{
    _Static_assert(TILE_ROWS == 4 || TILE_ROWS == 6, "each height needs a case");
    if (tile->rows == 1)
        score_groups(1, storage, part, tile, keys, ahead);
    else if (tile->rows == 2)
        score_groups(2, storage, part, tile, keys, ahead);
    else if (tile->rows <= 4)
        score_groups(4, storage, part, tile, keys, ahead);
    else
        score_groups(TILE_ROWS, storage, part, tile, keys, ahead);
}

static void score_in_place(const struct key_part *part, const struct query_tile *tile, struct key_range keys)
{
    /* The call decides and not the tile, whose height depends on the threads and the workspace. */
    const struct attention *const call = part->attention;
    const enum storage storage = storage_of(part->keys.dtype);
    const struct lookahead ahead = lookahead_over(part->values, part->seen, call->value_size, tile->fetches);
    if (call->queries > 1 || call->heads > DOT_ROWS * call->kv_heads || call->flags & OPS_REPRODUCIBLE)
        score_transposing(storage, part, tile, keys, ahead);
    else if (storage == STORED_F16)
        WITH_HEIGHT(tile->rows, DOT_ROWS, score_dots, STORED_F16, part, tile, keys, ahead);
    else if (storage == STORED_BF16)
        WITH_HEIGHT(tile->rows, DOT_ROWS, score_dots, STORED_BF16, part, tile, keys, ahead);
    else
        WITH_HEIGHT(tile->rows, DOT_ROWS, score_dots, STORED_REAL, part, tile, keys, ahead);
}

/* Scores beside those of `keys` may be overwritten. */
static void score_keys(const struct key_part *part, const struct query_tile *tile, struct chains *chains,
                       struct key_range keys)
{
    const int size = part->attention->size;
    chains->mode = CHAIN_SET;
    chains->storage = STORED_REAL;
    chains->rows = tile->rows;
    chains->a = tile->queries;
    chains->a_pitch = tile->query_pitch;
    chains->b_pitch = PANEL_PITCH;
    chains->sums_pitch = SCORE_PITCH * REAL_SIZE;
    chains->ahead = (struct lookahead){0};
    if (size == 0)
        memset(tile->scores, 0, (size_t)(tile->rows * chains->sums_pitch));
    else if (part->staged_keys)
        score_staged(part, chains, tile->scores, keys);
    else if (WIDENS_IN_REGISTERS && has_vector_rows(&part->keys, size) && keys.end - keys.first >= KEY_GROUP)
        score_in_place(part, tile, keys);
    else
        score_in_pieces(part, chains, tile, keys);
}
