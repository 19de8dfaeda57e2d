/* The operators on rows, each by its definition. */
#include "os/for_size.h"

#include "reference/solvers.h"

/* One row of an operand. */
struct line {
    const struct operand *operand;
    int64_t start;
};

static struct line line_of(const struct operand *operand, const int64_t index[OPS_MAX_RANK])
{
    return (struct line){operand, offset_of(operand, index)};
}

static int64_t place_in(struct line line, int64_t column)
{
    return line.start + column * line.operand->stride[COLUMN];
}

static double get(struct line line, int64_t column)
{
    return read_at(line.operand, place_in(line, column));
}

static void put(struct line line, int64_t column, double value)
{
    write_at(line.operand, place_in(line, column), value);
}

static void reduce(const struct rows *rows, int64_t index[OPS_MAX_RANK])
{
    const struct map *const map = &rows->map;
    const int64_t terms = size_of_axes(map, COLUMN, rows->reduced_axes);
    struct sum sum = {0, 0};
    double highest = -INFINITY, lowest = INFINITY;
    for (int64_t number = 0; number < terms; number++) {
        double input[MAX_INPUTS];
        count_out(index, map->shape, COLUMN, rows->reduced_axes, number);
        read_inputs(input, map, index);
        const double term = opsi_oracle_evaluate(&map->program, input, map->is_f64);
        add_to(&sum, term);
        highest = term > highest || isnan(term) ? term : highest;
        lowest = term < lowest || isnan(term) ? term : lowest;
    }
    const double results[] = {[ROW_SUM] = total_of(sum),
                              [ROW_MEAN] = total_of(sum) / (double)terms,
                              [ROW_MAX] = highest,
                              [ROW_MIN] = lowest};
    write_at(&map->out, offset_of(&map->out, index), results[rows->operation] + 0);
}

static void softmax(const struct rows *rows, struct line out, struct line x)
{
    const int64_t length = rows->map.shape[COLUMN];
    double highest = -INFINITY;
    for (int64_t i = 0; i < length; i++)
        highest = fmax(highest, get(x, i));
    const double shift = highest == -INFINITY ? 0 : highest;
    struct sum sum = {0, 0};
    for (int64_t i = 0; i < length; i++)
        add_to(&sum, exp(get(x, i) - shift));
    const double total = total_of(sum) == 0 ? 1 : total_of(sum);
    for (int64_t i = 0; i < length; i++)
        put(out, i,
            rows->operation == ROW_SOFTMAX ? exp(get(x, i) - shift) / total : get(x, i) - shift - log(total));
}

static void norm(const struct rows *rows, struct line out, struct line x, const int64_t index[OPS_MAX_RANK])
{
    const struct line gamma = line_of(&rows->map.in[ROW_GAMMA], index),
                      beta = line_of(&rows->map.in[ROW_BETA], index);
    const int64_t length = rows->map.shape[COLUMN];
    /* The mean is held in two parts, as one double may be too coarse for a row in f64. */
    double mean[2] = {0, 0};
    for (int part = 0; part < 2 && rows->operation == ROW_LAYER_NORM; part++) {
        struct sum sum = {0, 0};
        for (int64_t i = 0; i < length; i++)
            add_to(&sum, get(x, i) - mean[0]);
        mean[part] = total_of(sum) / (double)length;
    }
    struct sum squares = {0, 0};
    for (int64_t i = 0; i < length; i++) {
        const double centred = get(x, i) - mean[0] - mean[1];
        add_to(&squares, centred * centred);
    }
    const double deviation = sqrt(total_of(squares) / (double)length + rows->epsilon);
    for (int64_t i = 0; i < length; i++) {
        const double scaled =
            (get(x, i) - mean[0] - mean[1]) / deviation * (gamma.operand->data ? get(gamma, i) : 1);
        put(out, i, beta.operand->data ? scaled + get(beta, i) : scaled);
    }
}

static bool ranks_before(struct line x, int64_t i, int64_t j)
{
    const double a = get(x, i), b = get(x, j);
    if (isnan(a) != isnan(b))
        return isnan(a);
    return a > b || (!(a < b) && i < j);
}

/* Each is the best of those that rank after the one before it. */
static void top_k(const struct rows *rows, struct line out, struct line x, const int64_t index[OPS_MAX_RANK])
{
    const struct line values = line_of(&rows->top.values, index);
    int64_t previous = -1;
    for (int64_t rank = 0; rank < rows->top.k; rank++) {
        int64_t best = -1;
        for (int64_t i = 0; i < rows->map.shape[COLUMN]; i++)
            if ((best < 0 || ranks_before(x, i, best)) && (previous < 0 || ranks_before(x, previous, i)))
                best = i;
        opsi_oracle_write_integer(out.operand->dtype, element_at(out.operand, place_in(out, rank)), best);
        if (values.operand->data)
            put(values, rank, get(x, best));
        previous = best;
    }
}

static void spoil(const struct rows *rows, struct line out)
{
    for (int64_t i = 0; i < rows->map.shape[COLUMN]; i++)
        put(out, i, NAN);
}

static void rope(const struct rows *rows, struct line out, struct line x, int64_t position)
{
    if (position < 0 || position >= rows->rope.places) {
        spoil(rows, out);
        return;
    }
    const int64_t pairs = rows->rope.pairs, place[OPS_MAX_RANK] = {[ROW] = position};
    const struct line cosines = line_of(&rows->rope.cosines, place),
                      sines = line_of(&rows->rope.sines, place);
    for (int64_t i = 0; i < pairs; i++) {
        const int64_t first = rows->rope.interleaved ? 2 * i : i,
                      second = first + (rows->rope.interleaved ? 1 : pairs);
        const double a = get(x, first), b = get(x, second);
        put(out, first, a * get(cosines, i) - b * get(sines, i));
        put(out, second, b * get(cosines, i) + a * get(sines, i));
    }
    for (int64_t i = 2 * pairs; i < rows->map.shape[COLUMN]; i++)
        put(out, i, get(x, i));
}

static void copy_by_index(const struct rows *rows, struct line to, struct line from, int64_t picked)
{
    const bool gathers = rows->operation == ROW_GATHER;
    if (picked < 0 || picked >= rows->table.count) {
        if (gathers)
            spoil(rows, to);
        return;
    }
    (gathers ? &from : &to)->start += picked * rows->table.stride;
    for (int64_t i = 0; i < rows->map.shape[COLUMN]; i++)
        copy_element(to.operand, place_in(to, i), from.operand, place_in(from, i), rows->map.is_f64);
}

static int64_t index_for(const struct rows *rows, const int64_t index[OPS_MAX_RANK])
{
    const struct operand *const indices = &rows->map.in[ROW_INDEX];
    return opsi_oracle_read_integer(indices->dtype, element_at(indices, offset_of(indices, index)));
}

static int axes_in_a_row(const struct rows *rows)
{
    return is_reduction(rows->operation) ? rows->reduced_axes : 1;
}

static void solve_row(const void *problem, int64_t number)
{
    const struct rows *const rows = problem;
    int64_t index[OPS_MAX_RANK] = {0};
    count_out(index, rows->map.shape, axes_in_a_row(rows), rows->map.rank, number);
    const struct line out = line_of(&rows->map.out, index), x = line_of(&rows->map.in[ROW_X], index);
    switch (rows->operation) {
    case ROW_SOFTMAX:
    case ROW_LOG_SOFTMAX: softmax(rows, out, x); break;
    case ROW_RMS_NORM:
    case ROW_LAYER_NORM: norm(rows, out, x, index); break;
    case ROW_TOP_K: top_k(rows, out, x, index); break;
    case ROW_ROPE: rope(rows, out, x, index_for(rows, index)); break;
    case ROW_GATHER:
    case ROW_SCATTER: copy_by_index(rows, out, x, index_for(rows, index)); break;
    default: reduce(rows, index);
    }
}

void opsi_reference_rows(const struct team *team, const struct rows *rows)
{
    const int inner = axes_in_a_row(rows);
    /* Two rows of a scatter may have one index, so it stays on one thread. */
    const double work = rows->operation == ROW_SCATTER ? 0 : (double)size_of_axes(&rows->map, COLUMN, inner);
    solve_each(team, (struct each){solve_row, rows, size_of_axes(&rows->map, inner, rows->map.rank), 0},
               work);
}
