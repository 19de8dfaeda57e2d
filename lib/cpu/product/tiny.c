/* The two innermost loops of the loop nest, with no plan. */
#include "cpu/product/tiny.h"

#include "cpu/product/rows.h"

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

static inline void open_tile(struct tile *tile, ptrdiff_t a_pitch, int depth)
{
    tile->a_pitch = a_pitch;
    tile->depth = depth;
    tile->first = true;
    tile->prefetch = (struct prefetch_range){0};
    tile->order = AS_FOR_MANY_ROWS;
    tile->lead = 0;
}

/* All the rows against the tile's panel, which starts at this column. */
static inline void multiply_panel(const struct kernels *kernels, const struct product *product,
                                  tile_kernel *kernel, int height, struct tile *tile, const char *a,
                                  int column)
{
    _Alignas(CACHE_LINE) float sums[MOST_TINY_ROWS * WIDEST_PANEL];
    const int m = (int)product->map.shape[ROW];
    for (int row = 0; row < m; row += tile->rows) {
        tile->rows = next_height(m - row, height);
        tile->a = a + row * tile->a_pitch;
        tile->sums = (char *)(sums + (ptrdiff_t)row * kernels->product->tile_columns);
        kernel(tile);
    }
    take_sums(kernels, product, sums, column, tile->columns);
}

void opsi_multiply_tiny(const struct kernels *kernels, const struct product *product, enum tiny_way way)
{
    _Alignas(CACHE_LINE) float staged[MOST_TINY_ROWS][STAGED_PITCH], copy[DEEPEST_TINY_COPY * WIDEST_PANEL];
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
    open_tile(&tile, a.row_step, k);
    for (int column = 0; column < n; column += width) {
        const struct view panel = view_at(b, 0, column);
        tile.columns = (int)least(width, n - column);
        tile.b = way == TINY_COPY ? (char *)copy : panel.data;
        tile.b_pitch = way == TINY_COPY  ? width * (ptrdiff_t)sizeof(float)
                       : way == TINY_DOT ? b.column_step
                                         : b.row_step;
        if (way == TINY_COPY)
            kernels->elements.load((char *)copy, tile.b_pitch, &panel, k, tile.columns);
        multiply_panel(kernels, product, (way == TINY_DOT ? own->dot : own->tile)[STORED_REAL], height, &tile,
                       a.data, column);
    }
}

bool opsi_plan_tiny_packed(struct plan *plan, const struct cpu *cpu, const struct product *product)
{
    const int64_t m = product->map.shape[ROW], n = product->map.shape[COLUMN], k = product->k;
    const struct kernel_set *const set = set_for(cpu, product->map.flags, false);
    const struct facts facts = {set, set->f32, &cpu->tuning, product, {m, n, k, 1, 1}, {0, n, 1}, MATRIX, 0};
    if (!packs_in_panels(cpu->set, product->b.dtype))
        return false;
    opsi_choose_method(&plan->method, &facts, STACK_SCRATCH);
    plan->set = set;
    plan->kernels = set->f32;
    plan->packed = packed_layout(cpu->set, product->b.dtype, k, n);
    plan->k_block.a_pitch = STAGED_PITCH * sizeof(float);
    return plan->method.in_place && plan->method.staging != STAGE_FOR_MATRIX_UNIT;
}

void opsi_multiply_tiny_packed(const struct plan *plan, const struct product *product)
{
    _Alignas(CACHE_LINE) float staged[MOST_TINY_ROWS][STAGED_PITCH];
    const int n = (int)product->map.shape[COLUMN], k = (int)product->k;
    const struct view a = view_of_elements(&product->a, product->a.data);
    opsi_stage_rows(plan, (char *)staged, &a, (int)product->map.shape[ROW], k);
    struct tile tile;
    open_tile(&tile, sizeof *staged, k);
    tile.decoder = plan->method.decoder;
    for (int column = 0; column < n; column += plan->packed.width) {
        const struct view panel = packed_panel(&plan->packed, product->b.data, 0, column);
        tile.columns = (int)least(plan->packed.width, n - column);
        tile.b = panel.data;
        tile.b_pitch = panel.row_step;
        multiply_panel(plan->kernels, product, plan->method.in_place, plan->method.height, &tile,
                       (char *)staged, column);
    }
}
