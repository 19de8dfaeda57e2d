/* The two innermost loops of the loop nest, with no plan. */
#include "cpu/product/tiny.h"

#include "cpu/product/plan.h"

enum { WIDEST_PANEL = 64 };

static void take_sums(const struct kernels *kernels, const struct product *product, const float *sums,
                      ptrdiff_t column, int columns)
{
    const struct map *const map = &product->map;
    struct patch patch;
    patch.rows = (ptrdiff_t)map->shape[ROW];
    patch.columns = columns;
    patch.program = has_program(map) ? &map->program : NULL;
    patch.sums = (const char *)sums;
    patch.alpha = product->alpha;
    patch.beta = product->beta;
    patch.streaming = false;
    patch.count = map->count;
    patch.out = view_at(view_of_elements(&map->out, map->out.data), 0, column);
    for (int i = 0; i < map->count; i++) {
        const struct view in = view_of_elements(&map->in[i], map->in[i].data);
        patch.in[i] = in.data ? view_at(in, 0, column) : in;
    }
    kernels->elements.evaluate(&patch);
}

void opsi_multiply_tiny(const struct kernels *kernels, const struct product *product, enum tiny_way way)
{
    _Alignas(CACHE_LINE) float staged[MOST_TINY_ROWS][STAGED_PITCH], copy[DEEPEST_TINY_COPY * WIDEST_PANEL],
        sums[MOST_TINY_ROWS * WIDEST_PANEL];
    const struct product_kernels *const own = kernels->product;
    const int m = (int)product->map.shape[ROW], n = (int)product->map.shape[COLUMN], k = (int)product->k;
    const int width = own->tile_columns, height = way == TINY_DOT ? own->dot_rows : own->tile_rows;
    const struct view b = view_of_elements(&product->b, product->b.data);
    struct view a = view_of_elements(&product->a, product->a.data);
    /* Tile kernels have a fixed pitch. */
    if (a.dtype != OPS_F32 || a.column_step != sizeof(float) || (way != TINY_DOT && m > 1)) {
        kernels->elements.load((char *)staged, sizeof *staged, &a, m, k);
        a = (struct view){(char *)staged, OPS_F32, sizeof *staged, sizeof(float)};
    }
    struct tile tile;
    tile.a_pitch = a.row_step;
    tile.depth = k;
    tile.first = true;
    tile.prefetch = (struct prefetch_range){0};
    tile.order = AS_FOR_MANY_ROWS;
    tile.lead = 0;
    for (int column = 0; column < n; column += width) {
        const struct view panel = view_at(b, 0, column);
        tile.columns = (int)least(width, n - column);
        tile.b = way == TINY_COPY ? (char *)copy : panel.data;
        tile.b_pitch = way == TINY_COPY  ? width * (ptrdiff_t)sizeof(float)
                       : way == TINY_DOT ? b.column_step
                                         : b.row_step;
        if (way == TINY_COPY)
            kernels->elements.load((char *)copy, tile.b_pitch, &panel, k, tile.columns);
        for (int row = 0; row < m; row += tile.rows) {
            tile.rows = next_height(m - row, height);
            tile.a = view_at(a, row, 0).data;
            tile.sums = (char *)(sums + (ptrdiff_t)row * width);
            (way == TINY_DOT ? own->dot : own->tile)[STORED_REAL](&tile);
        }
        take_sums(kernels, product, sums, column, tile.columns);
    }
}
