/* The reference backend: one output element at a time, in double, on the handle's threads. */
#include "config.h"

#include "reference/solvers.h"

#include <string.h>

static double sum_of_products(const struct product *product, const int64_t index[OPS_MAX_RANK])
{
    const struct operand *const a = &product->a, *const b = &product->b;
    const int64_t row = offset_of(a, index) - index[COLUMN] * a->stride[COLUMN];
    const int64_t column = offset_of(b, index) - index[ROW] * b->stride[ROW];
    struct sum sum = {0, 0};
    for (int64_t p = 0; p < product->k; p++) {
        const double x = read_at(a, row + p * a->stride[COLUMN]), y = read_at(b, column + p * b->stride[ROW]);
        add_product(&sum, x, y, product->map.is_f64);
    }
    return total_of(sum);
}

static void solve_product_element(const void *problem, int64_t number)
{
    const struct product *const product = problem;
    int64_t index[OPS_MAX_RANK] = {0};
    double input[MAX_INPUTS];
    count_out(index, product->map.shape, COLUMN, product->map.rank, number);
    read_inputs(input, &product->map, index);
    input[0] = product->alpha * sum_of_products(product, index) + product->beta * input[0];
    write_result(&product->map, index, input);
}

static void solve_map_element(const void *problem, int64_t number)
{
    const struct map *const map = problem;
    int64_t index[OPS_MAX_RANK] = {0};
    count_out(index, map->shape, COLUMN, map->rank, number);
    if (has_program(map)) {
        double input[MAX_INPUTS];
        read_inputs(input, map, index);
        write_result(map, index, input);
    } else {
        copy_element(&map->out, offset_of(&map->out, index), &map->in[0], offset_of(&map->in[0], index),
                     map->is_f64);
    }
}

static void solve_block(const void *problem, int64_t number)
{
    const struct map *const map = problem;
    const int length = type_of(map->out.dtype)->block_length;
    int64_t index[OPS_MAX_RANK] = {0};
    double value[LONGEST_BLOCK];
    count_out(index, map->shape, COLUMN, map->rank, number * length);
    unsigned char *const block = (unsigned char *)element_at(&map->out, offset_of(&map->out, index));
    for (int i = 0; i < length; i++, index[COLUMN]++)
        value[i] = read_real(&map->in[0], offset_of(&map->in[0], index), map->is_f64);
    opsi_oracle_write_block(map->out.dtype, block, value);
}

static int64_t elements_of(const struct map *map)
{
    return map->shape[COLUMN] * map->shape[ROW] * batch_count(map);
}

static void solve_map(const struct team *team, const struct map *map)
{
    const int32_t dtype = map->out.dtype;
    solve_each(team,
               (struct each){has_blocks(dtype) ? solve_block : solve_map_element, map,
                             blocks_of(dtype, elements_of(map)), 0},
               type_of(dtype)->block_length);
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
    struct rows *const rows = &problem->rows;
    (void)ctx, (void)empty;
    if (problem->family == FAMILY_PRODUCT && product->b.packed)
        product->b = as_packed(product->b, product->b.data, product->k);
    if (problem->family == FAMILY_ROWS && rows->map.in[ROW_X].packed) {
        rows->map.in[ROW_X].stride[COLUMN] = 1;
        rows->table.stride = rows->map.shape[COLUMN];
    }
    return OPS_OK;
}

static const char *path_of(const ops_context *ctx, const void *empty)
{
    (void)ctx;
    (void)empty;
    return "reference";
}

static ops_status run(const ops_context *ctx, const struct problem *problem, const void *empty)
{
    const struct team *const team = ctx->handle->state;
    const struct product *const product = &problem->product;
    switch (problem->family) {
    case FAMILY_PRODUCT:
        solve_each(team, (struct each){solve_product_element, product, elements_of(&product->map), 0},
                   (double)product->k + 1);
        break;
#ifdef HAVE_ROWS
    case FAMILY_ROWS: opsi_reference_rows(team, &problem->rows); break;
#endif
#ifdef HAVE_ATTENTION
    case FAMILY_ATTENTION: opsi_reference_attention(team, &problem->attention); break;
#endif
#ifdef HAVE_CONV
    case FAMILY_CONV: opsi_reference_conv(team, &problem->conv); break;
#endif
    default: solve_map(team, &problem->map);
    }
    opsi_set_path(path_of(ctx, empty));
    return OPS_OK;
}

static const struct solver solver = {0, plan, run, path_of};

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
    solve_map(ctx->handle->state, &copy);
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
    .runs_at_once = true,
    .open = open_reference,
    .close = close_reference,
    .solver = {[FAMILY_MAP] = &solver,
               [FAMILY_PRODUCT] = &solver,
               [FAMILY_ROWS] = &solver,
               [FAMILY_ATTENTION] = &solver,
               [FAMILY_CONV] = &solver},
    .packed_size = packed_size,
    .pack = pack,
#ifdef HAVE_CONV
    .packed_filters_size = opsi_reference_filters_size,
    .pack_filters = opsi_reference_pack_filters,
#endif
    .alloc = opsi_host_buffer_alloc,
    .free = opsi_host_buffer_free,
    .upload = opsi_host_buffer_copy,
    .download = opsi_host_buffer_copy,
};
