/* Threads share out the batch. Neighbours in it go through the epilogue as the rows of one patch. */
#include "os/for_size.h"

#include "cpu/product/thin.h"

/* A single column of this length repays the loop nest, whose kernels are faster. */
enum { LONG_COLUMN = 2048 };

/* In multiply-adds: about what handing a thread work costs. */
enum { LEAST_SHARE = 32768 };

bool opsi_is_thin(const struct cpu *cpu, const struct product *product)
{
    const struct map *const map = &product->map;
    const struct operand *const a = &product->a, *const b = &product->b;
    const struct kernels *const kernels = cpu->set->f32;
    const int64_t n = map->shape[COLUMN];
    if (!kernels->thin || map->shape[ROW] > 1 || map->flags & OPS_REPRODUCIBLE ||
        product->k < kernels->lanes || a->dtype != OPS_F32 || b->dtype != OPS_F32 || b->packed ||
        a->stride[COLUMN] != 1 || b->stride[ROW] != n)
        return false;
    return n == 1 ? product->k < LONG_COLUMN
                  : b->stride[COLUMN] == 1 && n < kernels->lanes && product->k >= 16 * n;
}

struct job {
    const struct kernels *kernels;
    const struct product *product;
    int shares;
};

static struct view along_batch(const struct map *map, const struct operand *operand, int64_t batch)
{
    struct view view = view_of(map, operand, batch);
    view.row_step = (ptrdiff_t)(operand->stride[FIRST_BATCH] * dtype_size(operand->dtype));
    return view;
}

static void thin_share(void *argument, size_t share)
{
    enum { SUMS = 1024 };
    const struct job *const job = argument;
    const struct product *const product = job->product;
    const struct map *const map = &product->map;
    const int pitch = job->kernels->product->tile_columns;
    const int64_t all = batch_count(map), height = map->rank > FIRST_BATCH ? map->shape[FIRST_BATCH] : 1;
    const int64_t end = share_start(all, (int64_t)share + 1, job->shares);
    _Alignas(CACHE_LINE) float sums[SUMS];
    struct patch patch = {.columns = (ptrdiff_t)map->shape[COLUMN],
                          .program = has_program(map) ? &map->program : NULL,
                          .sums = (const char *)sums,
                          .alpha = product->alpha,
                          .beta = product->beta,
                          .count = map->count};
    for (int64_t batch = share_start(all, (int64_t)share, job->shares); batch < end; batch += patch.rows) {
        patch.rows = (ptrdiff_t)least(SUMS / pitch, least(height - batch % height, end - batch));
        const struct view a = along_batch(map, &product->a, batch), b = along_batch(map, &product->b, batch);
        for (ptrdiff_t row = 0; row < patch.rows; row++)
            job->kernels->thin(sums + row * pitch, (const float *)view_at(a, row, 0).data,
                               (const float *)view_at(b, row, 0).data, (ptrdiff_t)product->k,
                               (int)patch.columns);
        patch.out = along_batch(map, &map->out, batch);
        for (int i = 0; i < map->count; i++)
            patch.in[i] = along_batch(map, &map->in[i], batch);
        job->kernels->elements.evaluate(&patch);
    }
}

void opsi_multiply_thin(const struct cpu *cpu, const struct product *product)
{
    const int64_t batches = batch_count(&product->map);
    const double work = (double)batches * (double)product->k * (double)product->map.shape[COLUMN];
    struct job job = {cpu->set->f32, product,
                      (int)least(batches, team_share_count(&cpu->team, work, LEAST_SHARE))};
    team_run(&cpu->team, job.shares, thin_share, &job);
}
