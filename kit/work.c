/* What follows from the description of a case. */
#include "kit/work.h"

#include <ctype.h>

struct work settled(struct work work)
{
    work.weight_type = work.weight_type ? work.weight_type : work.type;
    work.out_type = work.out_type ? work.out_type : work.type;
    return work;
}

ops_status pack_weights(const ops_context *ctx, const struct work *work, ops_tensor *weights, void *memory,
                        size_t *size)
{
    if (work->op->rules->pack)
        return work->op->rules->pack(ctx, work, weights, memory, size);
    return memory ? ops_pack(ctx, weights, memory, *size, *weights, work->flags)
                  : ops_pack_size(ctx->handle, size, *weights, work->flags);
}

int expression_inputs(const char *text)
{
    int count = text != NULL;
    for (const char *at = text; at && at[0]; at++)
        if (at[0] == 'x' && isdigit((unsigned char)at[1]) && at[1] - '0' >= count)
            count = at[1] - '0' + 1;
    return count;
}

static struct operands no_tensors_yet(const struct work *work)
{
    ops_expr *const expr = work->expression ? temporary(sizeof *expr) : NULL;
    if (expr)
        *expr = expression(work->expression);
    const int count = work->op->inputs + expression_inputs(work->expression);
    return (struct operands){.count = count > 0 ? count : 1, .expr = expr}; /* no expression is x0 */
}

struct operands work_operands(const struct work *work)
{
    struct operands o = no_tensors_yet(work);
    o.out = ops_dense(NULL, work->out_type, work->shape.rank, work->shape.size);
    for (int i = 0; i < o.count; i++)
        o.in[i] = ops_dense(NULL, work->type, work->shape.rank, work->shape.size);
    work->op->rules->lay_out(work, &o);
    return o;
}

struct operands job_operands(const struct job *job, ops_tensor (*view)(const struct array *array))
{
    struct operands o = no_tensors_yet(&job->work);
    o.out = view(job->out);
    for (int i = 0; i < o.count; i++)
        o.in[i] = job->in[i] && job->work.op->indices >> i & 1 ? job->in[i]->view : view(job->in[i]);
    return o;
}

double elements_in(ops_tensor tensor)
{
    double count = 1;
    for (int axis = 0; axis < tensor.rank; axis++)
        count *= (double)tensor.shape[axis];
    return count;
}

double bytes_in(ops_tensor dense)
{
    return elements_in(dense) / (double)dtype_group(dense.dtype) * (double)dtype_bytes(dense.dtype);
}

double work_bytes(const struct work *work)
{
    const struct operands o = work_operands(work);
    double bytes = bytes_in(o.out);
    for (int i = 0; i < o.count; i++)
        bytes += bytes_in(o.in[i]);
    return bytes;
}

double work_multiply_adds(const struct work *work)
{
    return work->op->rules->multiply_adds ? work->op->rules->multiply_adds(work) : 0;
}

static bool is_prime(int64_t number)
{
    for (int64_t factor = 2; factor * factor <= number; factor++)
        if (number % factor == 0)
            return false;
    return true;
}

int64_t tile_size(int64_t whole, int64_t most)
{
    if (whole <= most)
        return whole;
    while (!is_prime(most))
        most--;
    return most;
}
