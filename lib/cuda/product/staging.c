/* Brings a product into a form that cuBLAS runs at full speed, by way of the workspace.
 *
 * A factor of the wrong type or alignment is copied there first. If cuBLAS cannot finish the output itself,
 * it leaves f32 sums there, and a second pass rounds them once. What does not fit goes piece by piece. */
#include "cuda/product/staging.h"

#include "cuda/map/solver.h"
#include "cuda/product/own.h"
#include "cuda/product/tiles.h"
#include "cuda/vendor/cublas.h"

enum {
    PIECE_STEP = 128, /* a piece's sides are multiples of this, which keeps alignment and whole tiles */
    MIN_BATCH_WORK = 1 << 26 /* multiply-adds that make one matrix of a batch worth launches of its own */
};

/* ---- Planning ---- */

/* OPS_FAST_MATH may cost a factor precision, but never range, so nothing is rounded to f16. */
static int32_t common_type(const struct product *product)
{
    const int32_t a = product->a.dtype, b = product->b.dtype;
    if (a == b || (b == OPS_I8 && dtype_size(a) == 2))
        return a;
    return (product->map.flags & OPS_FAST_MATH) && b != OPS_F32 ? OPS_BF16 : OPS_F32;
}

/* cuBLAS's kernels for tensor cores are several times slower unless every segment is whole, aligned chunks.
 * Putting that right pays only with enough rows, and with more if it takes a copy of b. */
static int64_t step_for(const struct product *product, int32_t dtype)
{
    const struct map *map = &product->map;
    const bool in_halves = dtype == OPS_F16 || dtype == OPS_BF16;
    if (!in_halves && !(dtype == OPS_F32 && (map->flags & OPS_FAST_MATH)))
        return 1;
    const int64_t step = CHUNK / dtype_size(dtype);
    const bool copies_b = product->k % step != 0 || !in_chunks_either_way(&product->b, map->rank);
    const int64_t rows = smaller(map->shape[ROW], map->shape[COLUMN]);
    return rows > (copies_b ? ROWS_WORTH_A_COPY : FEW_ROWS) ? step : 1;
}

static bool suits(const struct operand *operand, int rank, int64_t rows, int64_t columns, int64_t step)
{
    return opsi_cublas_addresses(operand, rows, columns) &&
           (step == 1 || in_chunks_either_way(operand, rank));
}

static struct staging what_to_stage(const struct product *product)
{
    const struct map *map = &product->map;
    const int64_t m = map->shape[ROW];
    const int64_t n = map->shape[COLUMN];
    const int64_t k = product->k;
    const int32_t dtype = common_type(product);
    const int64_t step = step_for(product, dtype);
    return (struct staging){
        .dtype = dtype,
        .a = product->a.dtype != dtype || k % step != 0 || !suits(&product->a, map->rank, m, k, step),
        .b = product->b.dtype != dtype || k % step != 0 || !suits(&product->b, map->rank, k, n, step),
        .out = has_program(map) || n % step != 0 || !suits(&map->out, map->rank, m, n, step),
        .step = step,
        .rows = m,
        .columns = n};
}

static int32_t sum_type(const struct staging *staging)
{
    return staging->dtype == OPS_F64 ? OPS_F64 : OPS_F32;
}

/* Enough for either orientation, with each segment padded to whole lines of cache. */
static int64_t matrix_bytes(int32_t dtype, int64_t rows, int64_t columns)
{
    return round_up(rows, 64) * round_up(columns, 64) * dtype_size(dtype);
}

static int64_t staged_bytes(const struct staging *staging, int64_t k)
{
    return (staging->a ? matrix_bytes(staging->dtype, staging->rows, k) : 0) +
           (staging->b ? matrix_bytes(staging->dtype, k, staging->columns) : 0) +
           (staging->out ? matrix_bytes(sum_type(staging), staging->rows, staging->columns) : 0);
}

/* Cuts the longer side that takes room until a piece fits. Powers of two fill cuBLAS's waves best. */
static bool fit_pieces(struct staging *staging, int64_t k, int64_t room)
{
    if (k > INT32_MAX)
        return false;
    while (staged_bytes(staging, k) > room) {
        const int64_t rows = staging->a || staging->out ? staging->rows : 0;
        const int64_t columns = staging->b || staging->out ? staging->columns : 0;
        int64_t *side = rows > columns ? &staging->rows : &staging->columns;
        if (larger(rows, columns) <= PIECE_STEP)
            return false;
        *side = power_of_two_below(*side);
    }
    return true;
}

static void select_matrix(struct operand *operand, const struct map *map, int64_t batch)
{
    operand->data = batch_start(map, operand, batch);
    for (int axis = FIRST_BATCH; axis < OPS_MAX_RANK; axis++)
        operand->stride[axis] = 0;
}

static struct product matrix_of(const struct product *product, int64_t batch)
{
    struct product matrix = *product;
    select_matrix(&matrix.a, &product->map, batch);
    select_matrix(&matrix.b, &product->map, batch);
    select_matrix(&matrix.map.out, &product->map, batch);
    for (int i = 0; i < matrix.map.count; i++)
        select_matrix(&matrix.map.in[i], &product->map, batch);
    while (matrix.map.rank > FIRST_BATCH)
        matrix.map.shape[--matrix.map.rank] = 1;
    return matrix;
}

bool opsi_cuda_suits_vendor(const struct product *product)
{
    const struct staging staging = what_to_stage(product);
    return !staging.a && !staging.b && !staging.out;
}

bool opsi_cuda_plan_staging(const struct call *call, const struct product *product, struct staging *staging)
{
    const struct map *map = &product->map;
    const double work = (double)map->shape[ROW] * (double)map->shape[COLUMN] * (double)product->k;
    if (batch_count(map) > 1 && work < MIN_BATCH_WORK)
        return false;
    const int64_t size = (int64_t)call->workspace.size;
    const struct product first = matrix_of(product, 0);
    *staging = what_to_stage(product);
    staging->out = staging->out || !opsi_cublas_finishes(&first, staging->dtype);
    return fit_pieces(staging, product->k, size - smaller(size / 2, cublas_workspace_size(call->gpu)));
}

/* ---- Running ---- */

/* Takes a matrix from the front of the workspace. */
static struct operand carve(ops_workspace *workspace, int32_t dtype, int64_t rows, int64_t columns, int inner)
{
    const int64_t bytes = matrix_bytes(dtype, rows, columns);
    struct operand matrix = {.data = workspace->data, .dtype = dtype};
    matrix.stride[inner] = 1;
    matrix.stride[!inner] = round_up(inner == COLUMN ? columns : rows, 64);
    *workspace = (ops_workspace){matrix.data + bytes, workspace->size - (size_t)bytes};
    return matrix;
}

/* Replaces a factor by a copy in the same orientation, with zeros after the end of k up to a whole step. */
static ops_status stage(struct call *call, struct operand *factor, const struct product *product, int k_axis,
                        const struct staging *staging)
{
    int64_t shape[2] = {product->map.shape[COLUMN], product->map.shape[ROW]};
    shape[k_axis] = product->k;
    const int inner = llabs(factor->stride[ROW]) == 1 ? ROW : COLUMN;
    const struct operand original = *factor;
    *factor = carve(&call->workspace, staging->dtype, shape[ROW], shape[COLUMN], inner);
    TRY(opsi_cuda_copy_matrix(call, factor, &original, shape, inner));

    struct operand padding = *factor;
    padding.data += product->k * padding.stride[k_axis] * dtype_size(padding.dtype);
    shape[k_axis] = round_up(product->k, staging->step) - product->k;
    return shape[k_axis] > 0 ? opsi_cuda_copy_matrix(call, &padding, NULL, shape, inner) : OPS_OK;
}

/* A piece that cuBLAS turns down after all goes to the library's kernels, since others are already written.
 */
static ops_status run_piece(struct call call, const struct product *piece, const struct staging *staging,
                            bool *used_cublas)
{
    const struct map *map = &piece->map;
    const int64_t n = map->shape[COLUMN];
    struct product direct = *piece;
    if (staging->b)
        TRY(stage(&call, &direct.b, piece, ROW, staging));
    direct.k = round_up(piece->k, staging->step);
    if (staging->out) {
        direct.map.out = carve(&call.workspace, sum_type(staging), map->shape[ROW], n, COLUMN);
        direct.map.in[0].data = NULL;
        clear_program(&direct.map.program);
    }
    /* A copy of b has spare columns, whose sums are dropped. */
    if (staging->b)
        direct.map.shape[COLUMN] = round_up(n, staging->step);

    struct matmul matmul;
    bool declined = true;
    if (opsi_cublas_plan(&call, &direct, &matmul))
        TRY(opsi_cublas_run(&call, &direct, &matmul, &declined));
    if (declined)
        return opsi_cuda_fall_back(&call, piece);
    *used_cublas = true;
    return staging->out ? opsi_cuda_second_pass(&call, map, &direct.map.out, piece->beta) : OPS_OK;
}

static ops_status run_pieces(const struct call *call, const struct product *matrix,
                             const struct staging *staging, bool *used_cublas)
{
    const int64_t m = matrix->map.shape[ROW];
    const int64_t n = matrix->map.shape[COLUMN];
    const int64_t ragged = staging->b || n < staging->step ? 0 : n % staging->step;
    for (int64_t row = 0; row < m; row += staging->rows) {
        struct call rest = *call;
        struct product band = slice_of(matrix, ROW, row, smaller(staging->rows, m - row));
        if (staging->a)
            TRY(stage(&rest, &band.a, &band, COLUMN, staging));
        for (int64_t column = 0; column < n - ragged; column += staging->columns) {
            const struct product piece =
                slice_of(&band, COLUMN, column, smaller(staging->columns, n - ragged - column));
            TRY(run_piece(rest, &piece, staging, used_cublas));
        }
    }
    if (ragged > 0) {
        const struct product edge = slice_of(matrix, COLUMN, n - ragged, ragged);
        TRY(opsi_cuda_fall_back(call, &edge));
    }
    return OPS_OK;
}

ops_status opsi_cuda_run_staged(const struct call *call, const struct product *product,
                                const struct staging *staging)
{
    bool used_cublas = false;
    for (int64_t batch = 0; batch < batch_count(&product->map); batch++) {
        const struct product matrix = matrix_of(product, batch);
        TRY(run_pieces(call, &matrix, staging, &used_cublas));
    }
    /* Every launch names itself, so the path is now that of a second pass or of a piece that fell back. */
    if (used_cublas)
        opsi_set_path("cublas");
    return OPS_OK;
}
