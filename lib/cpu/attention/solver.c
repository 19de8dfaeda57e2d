/* Runs attention on threads. They take whole blocks, or where those are too few, slices of each block's keys.
 * The choice waits for the run, since the lengths are in a tensor. */
#include "cpu/attention/solver.h"

#include "cpu/attention/block.h"
#include "cpu/runtime/tasks.h"

/* Multiply-adds that are worth waking a thread for. Reading an element costs about as much as READING_ROWS.
 */
enum { LEAST_SHARE = 1 << 18, READING_ROWS = 4 };
/* With this many blocks for each thread, the last to end keep the others waiting only briefly. */
enum { ENOUGH_BLOCKS = 4 };

struct job {
    const struct attention *attention;
    const struct attention_plan *plan;
    char *workspace;
    int threads;

    /* Keys are shared in rounds, so that the memory is bounded. For each block, `kept` has its totals, and
     * then its summaries of the round's parts. It is NULL if threads take whole blocks. */
    char *kept;
    int64_t round_parts, parts_done;
};

static void attend_block(const void *argument, int64_t number, char *scratch)
{
    const struct job *const job = argument;
    const struct query_block block = opsi_query_block(job->attention, job->plan, number);
    opsi_start_block(&block, scratch + job->plan->at.totals);
    opsi_attend_parts(&block, block.first_part, block.end_part, scratch, NULL);
    opsi_finish_block(&block, scratch + job->plan->at.totals);
}

/* Slot 0 is for the totals. */
static char *kept_at(const struct job *job, int64_t block, int64_t slot)
{
    return job->kept +
           (block * (job->round_parts + 1) + slot) * job->plan->block_rows * job->plan->summary_pitch;
}

static int64_t parts_in_round(const struct job *job, const struct query_block *block)
{
    return clamped(block->end_part - block->first_part - job->parts_done, 0, job->round_parts);
}

/* Each block has as many slices as there are threads. */
static void attend_slice(const void *argument, int64_t task, char *scratch)
{
    const struct job *const job = argument;
    const int64_t number = task / job->threads, slice = task % job->threads;
    const struct query_block block = opsi_query_block(job->attention, job->plan, number);
    const int64_t parts = parts_in_round(job, &block), start = block.first_part + job->parts_done;
    const int64_t first = share_start(parts, slice, job->threads),
                  end = share_start(parts, slice + 1, job->threads);
    opsi_attend_parts(&block, start + first, start + end, scratch, kept_at(job, number, 1 + first));
}

static void run_team(const ops_context *ctx, const struct job *job)
{
    const struct attention_plan *const plan = job->plan;
    const struct tasks tasks = {plan->blocks * (job->kept ? job->threads : 1), job->threads,
                                plan->on_stack ? 0 : (size_t)plan->at.end};
    opsi_run_tasks(ctx, &tasks, job->kept ? attend_slice : attend_block, job);
}

/* In the order of the keys, so the bits are those of a single thread. */
static void merge_round(const struct job *job, int64_t number, bool is_last)
{
    const struct query_block block = opsi_query_block(job->attention, job->plan, number);
    const ptrdiff_t pitch = job->plan->summary_pitch;
    char *const totals = kept_at(job, number, 0);
    if (job->parts_done == 0)
        opsi_start_block(&block, totals);
    for (int64_t slot = 1; slot <= parts_in_round(job, &block); slot++)
        for (int row = 0; row < block.rows; row++)
            job->plan->kernels->attention->merge(
                totals + row * pitch, kept_at(job, number, slot) + row * pitch, job->attention->value_size);
    if (is_last)
        opsi_finish_block(&block, totals);
}

static void run_rounds(const ops_context *ctx, struct job *job, int64_t parts)
{
    for (job->parts_done = 0; job->parts_done < parts; job->parts_done += job->round_parts) {
        run_team(ctx, job);
        for (int64_t number = 0; number < job->plan->blocks; number++)
            merge_round(job, number, job->parts_done + job->round_parts >= parts);
    }
}

/* Sets the threads that the work is worth, and returns the most parts that a block has. The first block of
 * each sequence stands for the rest in the work, but blocks too few to share are all looked at. */
static int64_t survey(struct job *job, const struct team *team)
{
    const struct attention *const attention = job->attention;
    const struct attention_plan *const plan = job->plan;
    const int64_t step = plan->blocks < ENOUGH_BLOCKS * team->size ? 1 : plan->blocks / attention->sequences;
    int64_t most_parts = 0;
    double keys = 0;
    for (int64_t number = 0; number < plan->blocks; number += step) {
        const struct query_block block = opsi_query_block(attention, plan, number);
        const int64_t parts = block.end_part - block.first_part;
        most_parts = greatest(most_parts, parts);
        keys += (double)step *
                (1 + (parts > 1 ? (double)parts * KEY_PART : (double)least(block.band.length, KEY_PART)));
    }
    const int per_key = (plan->block_rows + READING_ROWS) * (attention->size + attention->value_size);
    job->threads = team_share_count(team, keys * per_key, LEAST_SHARE);
    return most_parts;
}

/* Takes the workspace that follows the scratch memory, if whole blocks would leave threads idle. */
static bool share_keys(struct job *job, size_t workspace, int64_t parts)
{
    const struct attention_plan *const plan = job->plan;
    if (plan->on_stack || plan->staged || plan->blocks >= ENOUGH_BLOCKS * job->threads || parts < 2 ||
        (job->attention->sequences == 1 && plan->blocks % job->threads == 0))
        return false;
    const size_t used = (size_t)job->threads * (size_t)plan->at.end;
    const size_t slots =
        (workspace - used) / (size_t)plan->blocks / (size_t)(plan->block_rows * plan->summary_pitch);
    job->round_parts = least(parts, (int64_t)slots - 1);
    if (job->round_parts < least(parts, job->threads))
        return false;
    job->kept = job->workspace + used;
    return true;
}

static ops_status plan_attention(const ops_context *ctx, struct problem *problem, void *plan)
{
    struct attention *const attention = &problem->attention;
    if (attention->size == 0)
        attention->k = without_extent(&attention->k, attention->out.data);
    opsi_plan_attention(plan, ctx->handle->state, attention, aligned_part(ctx->workspace, CACHE_LINE).size);
    return OPS_OK;
}

static const char *path_of(const ops_context *ctx, const void *memory)
{
    const struct attention_plan *const plan = memory;
    (void)ctx;
    if (plan->kernels->real_size == sizeof(double))
        return plan->set->path.general;
    return plan->staged ? plan->set->path.tile : plan->set->path.dot;
}

static ops_status run_attention(const ops_context *ctx, const struct problem *problem, const void *memory)
{
    const struct cpu *const cpu = ctx->handle->state;
    const struct attention_plan *const plan = memory;
    const ops_workspace workspace = aligned_part(ctx->workspace, CACHE_LINE);
    struct job job = {
        .attention = &problem->attention, .plan = plan, .workspace = workspace.data, .threads = 1};
    const int64_t parts = cpu->team.size > 1 ? survey(&job, &cpu->team) : 0;
    if (job.threads > 1 && share_keys(&job, workspace.size, parts))
        run_rounds(ctx, &job, parts);
    else
        run_team(ctx, &job);
    opsi_set_path(path_of(ctx, plan));
    return OPS_OK;
}

const struct solver opsi_cpu_attention_solver = {sizeof(struct attention_plan), plan_attention, run_attention,
                                                 path_of};
