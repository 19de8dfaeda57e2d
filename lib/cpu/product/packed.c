/* Writes weights in the packed layout, and reads them back. */
#include "cpu/product/packed.h"

#include <string.h>

/* A thread's least share, in elements. */
enum { LEAST_SHARE = 1 << 16 };

struct job {
    const struct kernel_set *set;
    struct view from;
    char *to;
    int64_t k, n;
    int shares;
};

int64_t opsi_cpu_packed_size(const ops_handle *handle, int32_t dtype, int64_t k, int64_t n)
{
    const struct cpu *const cpu = handle->state;
    if (!packs_in_panels(cpu->set, dtype))
        return bytes_of(dtype, k * n);
    const struct packed_layout layout = packed_layout(cpu->set, dtype, k, n);
    return bytes_of(dtype, layout.depth * layout.columns);
}

void opsi_cpu_pack_part(const struct kernel_set *set, const struct packed_layout *layout, struct view to,
                        const struct view *from, int rows, int columns)
{
    const struct kernels *const kernels = kernels_for(set, layout->dtype == OPS_F64);
    const int64_t width = padded_columns(kernels, columns);
    if (columns < layout->width)
        memset(to.data, 0, (size_t)bytes_of(to.dtype, round_up(rows, layout->together) * width));
    if (layout->together == 4)
        quantised_type_in(kernels->product, to.dtype)->gather(to.data, to.row_step, from, rows, columns);
    else if (layout->together == 2)
        set->pairs->load(to.data, to.row_step, from, rows, columns);
    else
        kernels->elements.evaluate(
            &(struct patch){.rows = rows, .columns = columns, .count = 1, .out = to, .in = {*from}});
}

static void pack_run(const struct job *job, const struct packed_layout *layout, int64_t depth, int64_t column)
{
    const struct view from = weights_at(job->from, depth, column);
    opsi_cpu_pack_part(job->set, layout, packed_panel(layout, job->to, depth, column), &from,
                       (int)least(RUN, job->k - depth), (int)least(layout->width, job->n - column));
}

static void pack_panels(void *argument, size_t share)
{
    const struct job *const job = argument;
    const struct packed_layout layout = packed_layout(job->set, job->from.dtype, job->k, job->n);
    const int64_t panels = divide_up(job->n, layout.width);
    const int64_t end = share_start(panels, (int64_t)share + 1, job->shares);
    for (int64_t panel = share_start(panels, (int64_t)share, job->shares); panel < end; panel++)
        for (int64_t depth = 0; depth < job->k; depth += RUN)
            pack_run(job, &layout, depth, panel * layout.width);
}

static void pack_columns(void *argument, size_t share)
{
    const struct job *const job = argument;
    const struct view from = job->from;
    const ptrdiff_t size = (ptrdiff_t)dtype_size(from.dtype),
                    blocks = (ptrdiff_t)blocks_of(from.dtype, job->k);
    const ptrdiff_t at_once = from.row_step == size ? blocks : 1;
    const ptrdiff_t end = (ptrdiff_t)share_start(job->n, (int64_t)share + 1, job->shares);
    for (ptrdiff_t column = (ptrdiff_t)share_start(job->n, (int64_t)share, job->shares); column < end;
         column++)
        for (ptrdiff_t block = 0; block < blocks; block += at_once)
            memcpy(job->to + (column * blocks + block) * size, view_at(from, block, column).data,
                   (size_t)(at_once * size));
}

ops_status opsi_cpu_pack(const ops_context *ctx, void *packed, const struct operand *b, int64_t k, int64_t n)
{
    const struct cpu *const cpu = ctx->handle->state;
    const int shares = team_share_count(&cpu->team, (double)(k * n), LEAST_SHARE);
    struct job job = {cpu->set, view_from(b, b->data), packed, k, n, shares};
    team_run(&cpu->team, shares, packs_in_panels(cpu->set, b->dtype) ? pack_panels : pack_columns, &job);
    return OPS_OK;
}

void opsi_cpu_unpack(const struct packed_layout *layout, char *to, char *packed, int64_t depth,
                     int64_t column, int count)
{
    const int32_t dtype = layout->dtype;
    const struct view words = packed_column(layout, packed, depth, column);
    if (!has_blocks(dtype)) {
        for (ptrdiff_t word = 0; 4 * word < bytes_of(dtype, count); word++)
            memcpy(to + 4 * word, view_at(words, word, 0).data, 4);
        return;
    }
    const struct type *const type = type_of(dtype);
    const ptrdiff_t width = words.row_step / 4, within = (ptrdiff_t)(column % layout->width);
    const char *from = words.data - 4 * within;
    for (int64_t block = 0; block < blocks_of(dtype, count); block++)
        for (ptrdiff_t at = 0, size; at < type->bytes; at += size, to += size, from += size * width) {
            size = at >= type->words_start && at < type->words_end ? 4 : 2;
            if (size == 4)
                memcpy(to, from + 4 * within, 4);
            else
                memcpy(to, from + 2 * within, 2);
        }
}
