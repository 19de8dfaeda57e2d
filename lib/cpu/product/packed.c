/* Writes weights in the packed layout. */
#include "cpu/product/packed.h"

#include <string.h>

/* A thread's least share, in elements. */
enum { LEAST_SHARE = 1 << 16 };

struct job {
    struct packed_layout layout;
    struct view from;
    char *to;
    int shares;
};

int64_t opsi_cpu_packed_size(const ops_handle *handle, int32_t dtype, int64_t k, int64_t n)
{
    const struct cpu *const cpu = handle->state;
    const struct packed_layout layout = packed_layout(&cpu->set, dtype, k, n);
    return bytes_of(dtype, round_up(k, layout.together) * round_up(n, layout.kernels->lanes));
}

static void pack_panel(const struct job *job, int64_t depth, int64_t column)
{
    const struct kernels *const kernels = job->layout.kernels;
    const struct patch copy = {
        .rows = (ptrdiff_t)least(RUN, job->layout.k - depth),
        .columns = (ptrdiff_t)least(kernels->tile_columns, job->layout.n - column),
        .count = 1,
        .out = packed_panel(&job->layout, job->to, depth, column),
        .in = {weights_at(job->from, depth, column)},
    };
    const ptrdiff_t pitch = copy.out.row_step;
    if (copy.columns < kernels->tile_columns)
        memset(copy.out.data, 0,
               (size_t)bytes_of(copy.out.dtype, round_up(copy.rows, job->layout.together) *
                                                    round_up(copy.columns, kernels->lanes)));
    if (job->layout.together == 4)
        kernels->gather(copy.out.data, pitch, &copy.in[0], (int)copy.rows, (int)copy.columns);
    else if (job->layout.together == 2)
        kernels->load_pairs(copy.out.data, pitch, &copy.in[0], (int)copy.rows, (int)copy.columns);
    else
        kernels->evaluate(&copy);
}

static void pack_share(void *argument, size_t share)
{
    const struct job *const job = argument;
    const int64_t width = job->layout.kernels->tile_columns, panels = divide_up(job->layout.n, width);
    for (int64_t panel = share_start(panels, (int64_t)share, job->shares);
         panel < share_start(panels, (int64_t)share + 1, job->shares); panel++)
        for (int64_t depth = 0; depth < job->layout.k; depth += RUN)
            pack_panel(job, depth, panel * width);
}

ops_status opsi_cpu_pack(const ops_context *ctx, void *packed, const struct operand *b, int64_t k, int64_t n)
{
    const struct cpu *const cpu = ctx->handle->state;
    struct job job = {packed_layout(&cpu->set, b->dtype, k, n), view_from(b, b->data), packed,
                      team_share_count(&cpu->team, (double)(k * n), LEAST_SHARE)};
    team_run(&cpu->team, job.shares, pack_share, &job);
    return OPS_OK;
}
