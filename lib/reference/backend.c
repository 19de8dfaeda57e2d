/* The reference backend: one output element at a time, in double, on the handle's threads. */
#include "cpu/runtime/host.h"
#include "reference/oracle.h"

#include <math.h>
#include <string.h>

/* A thread's least share, in multiply-adds. */
enum { LEAST_SHARE = 4096 };

struct job {
    const struct map *map;
    const struct product *product; /* NULL for a map */
    int64_t elements;
    int shares;
};

static int64_t offset_of(const struct operand *operand, const int64_t index[OPS_MAX_RANK])
{
    int64_t offset = 0;
    for (int axis = 0; axis < OPS_MAX_RANK; axis++)
        offset += index[axis] * operand->stride[axis];
    return offset;
}

static double read_at(const struct operand *operand, int64_t offset)
{
    const int32_t dtype = operand->dtype;
    if (!has_blocks(dtype))
        return opsi_oracle_read(dtype, operand->data + offset * dtype_size(dtype));
    const int i = (int)(offset & (type_of(dtype)->block_length - 1));
    return opsi_oracle_read_block(dtype, (const unsigned char *)operand->data + bytes_of(dtype, offset - i),
                                  i);
}

/* Products of the narrower types are exact in double. For f64, what each step rounds away is summed beside.
 */
static double sum_of_products(const struct product *product, const int64_t index[OPS_MAX_RANK])
{
    if (product->k == 0)
        return 0;
    const struct operand *const a = &product->a, *const b = &product->b;
    const int64_t row = offset_of(a, index) - index[COLUMN] * a->stride[COLUMN];
    const int64_t column = offset_of(b, index) - index[ROW] * b->stride[ROW];
    double sum = 0, lost = 0;
    for (int64_t p = 0; p < product->k; p++) {
        const double x = read_at(a, row + p * a->stride[COLUMN]), y = read_at(b, column + p * b->stride[ROW]);
        const double term = x * y, next = sum + term;
        if (product->map.is_f64)
            lost += fma(x, y, -term) + (fabs(sum) >= fabs(term) ? (sum - next) + term : (term - next) + sum);
        sum = next;
    }
    return isfinite(sum) ? sum + lost : sum;
}

static double value_at(const struct job *job, const int64_t index[OPS_MAX_RANK])
{
    const struct map *const map = job->map;
    double input[MAX_INPUTS] = {0};
    for (int i = 0; i < map->count; i++)
        if (map->in[i].data)
            input[i] = read_at(&map->in[i], offset_of(&map->in[i], index));
    if (job->product)
        input[0] = job->product->alpha * sum_of_products(job->product, index) + job->product->beta * input[0];
    return opsi_oracle_evaluate(&map->program, input);
}

static void compute_share(void *argument, size_t share)
{
    const struct job *const job = argument;
    const struct map *const map = job->map;
    const int together = type_of(map->out.dtype)->block_length;
    const int64_t units = job->elements / together, end = share_start(units, (int64_t)share + 1, job->shares);
    for (int64_t unit = share_start(units, (int64_t)share, job->shares); unit < end; unit++) {
        int64_t index[OPS_MAX_RANK] = {0};
        for (int64_t axis = 0, rest = unit * together; axis < map->rank; rest /= map->shape[axis++])
            index[axis] = rest % map->shape[axis];
        char *const out = map->out.data + bytes_of(map->out.dtype, offset_of(&map->out, index));
        double value[LONGEST_BLOCK];
        for (int i = 0; i < together; i++, index[COLUMN]++)
            value[i] = value_at(job, index);
        if (together > 1)
            opsi_oracle_write_block(map->out.dtype, (unsigned char *)out, value);
        else
            opsi_oracle_write(map->out.dtype, out, value[0]);
    }
}

static void compute(const ops_context *ctx, const struct map *map, const struct product *product)
{
    const struct team *const team = ctx->handle->state;
    const int64_t elements = map->shape[COLUMN] * map->shape[ROW] * batch_count(map);
    const double work = (double)elements * (product ? (double)product->k + 1 : 1);
    struct job job = {map, product, elements, team_share_count(team, work, LEAST_SHARE)};
    team_run(team, job.shares, compute_share, &job);
}

/* Packed weights are dense, and contiguous in k. */
static struct operand as_packed(struct operand b, void *data, int64_t k)
{
    return (struct operand){.data = data, .dtype = b.dtype, .stride = {[COLUMN] = k, [ROW] = 1}};
}

/* There is one way to do anything, so a plan is empty. */
static ops_status plan(const ops_context *ctx, struct problem *problem, void *empty)
{
    struct product *const product = &problem->product;
    (void)ctx, (void)empty;
    if (problem->family == FAMILY_PRODUCT && product->b.packed)
        product->b = as_packed(product->b, product->b.data, product->k);
    return OPS_OK;
}

static ops_status run(const ops_context *ctx, const struct problem *problem, const void *empty)
{
    (void)empty;
    if (problem->family == FAMILY_PRODUCT)
        compute(ctx, &problem->product.map, &problem->product);
    else
        compute(ctx, &problem->map, NULL);
    opsi_set_path("reference");
    return OPS_OK;
}

static const struct solver solver = {0, plan, run};

static int64_t packed_size(const ops_handle *handle, int32_t dtype, int64_t k, int64_t n)
{
    (void)handle;
    return bytes_of(dtype, k * n);
}

static ops_status pack(const ops_context *ctx, void *packed, const struct operand *b, int64_t k, int64_t n)
{
    if (has_blocks(b->dtype)) {
        for (int64_t column = 0; column < n; column++)
            memcpy((char *)packed + bytes_of(b->dtype, column * k),
                   b->data + bytes_of(b->dtype, column * b->stride[COLUMN]), (size_t)bytes_of(b->dtype, k));
        return OPS_OK;
    }
    const struct map copy = {
        .rank = 2, .count = 1, .shape = {n, k, 1, 1, 1, 1}, .out = as_packed(*b, packed, k), .in = {*b}};
    compute(ctx, &copy, NULL);
    return OPS_OK;
}

static void close_reference(ops_handle *handle)
{
    opsi_team_close(handle->state);
    opsi_host_free(&handle->settings, handle->state);
}

static ops_status open_reference(ops_handle *handle)
{
    TRY(opsi_host_alloc(&handle->settings, &handle->state, sizeof(struct team), _Alignof(struct team)));
    struct team *const team = handle->state;
    const ops_status status = opsi_team_open(team, &handle->settings);
    if (status != OPS_OK) {
        close_reference(handle);
        return status;
    }
    handle->layout = 0xE000U;
    opsi_describe(handle, "reference: sums in double, ");
    opsi_team_describe(team, handle);
    return OPS_OK;
}

const struct backend opsi_reference_backend = {
    .device = OPS_DEVICE_REFERENCE,
    .open = open_reference,
    .close = close_reference,
    .solver = {[FAMILY_MAP] = &solver, [FAMILY_PRODUCT] = &solver},
    .packed_size = packed_size,
    .pack = pack,
    .alloc = opsi_host_buffer_alloc,
    .free = opsi_host_buffer_free,
    .upload = opsi_host_buffer_copy,
    .download = opsi_host_buffer_copy,
};
