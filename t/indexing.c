/* ops_gather and ops_scatter on every kind of table, and their bad indices. */
#include "kit/families/indexing.h"

#include <math.h>
#include <string.h>

static struct array *indices_of(int64_t first, int64_t second, int64_t third)
{
    return array_of_integers(OPS_I64, SHAPE(3), DENSE, (const int64_t[]){first, second, third});
}

static void rows_are_picked_along_the_first_axis(void)
{
    struct array *const table = array_of(OPS_F32, SHAPE(4, 2), LIST(1, 2, 3, 4, 5, 6, 7, 8));
    struct array *const rows = array_of(OPS_F32, SHAPE(3, 2), LIST(10, 20, 30, 40, 50, 60));
    FOR_EACH_TARGET(t) {
        if (CHECK_OK(
                ops_gather(&t->ctx, array_on(rows, t), array_on(table, t), array_on(indices_of(3, 0, 3), t))))
            CHECK_RESULT(rows, t, LIST(7, 8, 1, 2, 7, 8), NULL);
        if (CHECK_OK(ops_scatter(&t->ctx, array_on(table, t), array_on(rows, t),
                                 array_on(indices_of(2, -1, 0), t))))
            CHECK_RESULT(table, t, LIST(50, 60, 3, 4, 10, 20, 7, 8), NULL);
    }
}

static struct storage any_view_of(ops_dtype dtype)
{
    return (struct storage){dtype, random_in(0, 1) ? DENSE : random_arrangement()};
}

/* From no axis of indices to all six, and from single elements to rows of five axes. */
static struct indexing_case random_case(int op, ops_dtype from, ops_dtype to)
{
    static const int64_t lengths[] = {1, 3, 16, 64, 100, 576, 1027};
    struct indexing_case c = {op, .from = any_view_of(from)};
    c.to = any_view_of(to);
    c.indices.rank = (int)random_in(0, random_in(0, 5) ? 2 : OPS_MAX_RANK);
    const int most_rank = OPS_MAX_RANK + 1 - (c.indices.rank ? c.indices.rank : 1);
    c.table.rank = (int)random_in(1, most_rank > 3 && random_in(0, 5) ? 3 : most_rank);
    for (int axis = 0; axis < c.indices.rank; axis++)
        c.indices.size[axis] = random_in(0, 60) == 0 ? 0
                                                     : random_in(1, c.indices.rank == 1   ? 40
                                                                    : c.indices.rank == 2 ? 5
                                                                                          : 3);
    for (int axis = 0; axis < c.table.rank; axis++)
        c.table.size[axis] = axis == 0 ? random_in(1, 40) : random_in(0, 60) == 0 ? 0 : random_in(1, 3);
    if (c.table.rank > 1 && c.table.rank + c.indices.rank <= 4)
        c.table.size[c.table.rank - 1] = RANDOM_OF(lengths);
    return c;
}

static void check_every_pair_of_types(int op)
{
    FOR_EACH_TYPE(from, is_number_type)
        FOR_EACH_TYPE(to, is_number_type)
            for (int i = 0; i < (from == to ? 8 : 2); i++) {
                const struct indexing_case c = random_case(op, from, to);
                check_indexing(&c);
            }
}

static void gather_between_any_types_and_views(void)
{
    check_every_pair_of_types(GATHER);
}

static void scatter_between_any_types_and_views(void)
{
    check_every_pair_of_types(SCATTER);
}

static void six_axes_of_indices_that_do_not_merge(void)
{
    for (int op = GATHER; op <= SCATTER; op++)
        check_indexing(&(struct indexing_case){
            op, SHAPE(2, 3, 2, 2, 3, 2), SHAPE(200), {OPS_F32, PADDED}, {OPS_F16, PADDED}, false});
}

static void enough_rows_for_every_thread(void)
{
    for (int op = GATHER; op <= SCATTER; op++) {
        check_indexing(&(struct indexing_case){
            op, SHAPE(700), SHAPE(800, 256), {OPS_F32, DENSE}, {OPS_F16, DENSE}, false});
        check_indexing(&(struct indexing_case){
            op, SHAPE(2), SHAPE(3, 70000), {OPS_BF16, DENSE}, {OPS_BF16, DENSE}, false});
        check_indexing(&(struct indexing_case){
            op, SHAPE(70000), SHAPE(70001), {OPS_I32, DENSE}, {OPS_I64, DENSE}, false});
    }
}

/* A cache is [heads, tokens, size], and is indexed through a view with its tokens first. */
static void a_scatter_writes_a_cache(void)
{
    FOR_EACH_TYPE(dtype, is_mixable)
        check_indexing(&(struct indexing_case){
            SCATTER, SHAPE(5), SHAPE(40, 3, 64), {OPS_F32, DENSE}, {dtype, TOKEN_MAJOR}, false});
}

/* Whole chunks in both types, in one, and in neither. */
static void dense_rows_convert(void)
{
    static const int64_t lengths[] = {8, 128, 12, 130};
    FOR_EACH_TYPE(from, is_mixable)
        FOR_EACH_TYPE(to, is_mixable)
            for (int i = 0; i < 2 * COUNT(lengths); i++)
                check_indexing(&(struct indexing_case){i % 2 ? SCATTER : GATHER,
                                                       SHAPE(9),
                                                       SHAPE(20, 3, lengths[i / 2]),
                                                       {from, DENSE},
                                                       {to, DENSE},
                                                       false});
}

static void gather_from_blocks(void)
{
    FOR_EACH_TYPE(from, has_blocks)
        FOR_EACH_TYPE(to, is_number_type) {
            const int64_t length = dtype_group(from) * random_in(1, 9);
            struct indexing_case c = {GATHER, SHAPE(2, 4),
                                      random_in(0, 2) ? SHAPE(13, length) : SHAPE(5, 3, length),
                                      .from = any_view_of(from)};
            c.to = any_view_of(to);
            check_indexing(&c);
        }
}

static void gather_from_packed_weights(void)
{
    FOR_EACH_TYPE(from, is_weight_type)
        FOR_EACH_TYPE(to, is_number_type) {
            const int64_t rows = random_in(1, 150), length = round_up(random_in(1, 300), dtype_group(from));
            struct indexing_case c = {GATHER, SHAPE(17), SHAPE(rows, length), any_view_of(from),
                                      .packed = true};
            c.to = any_view_of(to);
            check_indexing(&c);
        }
}

/* Doubles cannot judge these, so the bytes are compared with those of the oracle's copy. */
static void large_integers_convert_as_a_copy_does(void)
{
    static const int64_t integers[] = {INT64_MAX,
                                       INT64_MIN,
                                       INT64_MAX - 1,
                                       (INT64_C(1) << 53) + 1,
                                       INT64_C(0x100000005),
                                       INT32_MAX,
                                       INT32_MIN,
                                       (1 << 24) + 1,
                                       -129,
                                       256};
    const struct target judge = {.ctx = oracle};
    FOR_EACH_TYPE(from, is_integer)
        FOR_EACH_TYPE(to, is_number_type) {
            describe_case("%s to %s", dtype_name(from), dtype_name(to));
            struct array *const in = array_of_integers(from, SHAPE(1, COUNT(integers)), DENSE, integers);
            struct array *const out = array_new(to, shape_of(&in->view), DENSE, NANS), *const zero = array_of(
                                                                                           OPS_I32, SHAPE(1),
                                                                                           LIST(0));
            must(ops_copy(&oracle, array_on(out, &judge), in->view));
            const void *const wanted = array_bytes(out, &judge);
            FOR_EACH_TARGET(t) {
                if (CHECK_OK(ops_gather(&t->ctx, array_on(out, t), array_on(in, t), array_on(zero, t))))
                    CHECK(memcmp(array_bytes(out, t), wanted, out->size) == 0);
                if (CHECK_OK(ops_scatter(&t->ctx, array_on(out, t), array_on(in, t), array_on(zero, t))))
                    CHECK(memcmp(array_bytes(out, t), wanted, out->size) == 0);
            }
            arrays_release();
        }
}

static void a_repeated_index_gets_one_of_its_values(void)
{
    enum { ROWS = 600, LENGTH = 200 };
    struct array *const table = array_constant(OPS_F32, SHAPE(3, LENGTH), DENSE, 7);
    struct array *const rows = array_new(OPS_F32, SHAPE(ROWS, LENGTH), DENSE, REALS), *const ones =
                                                                                          array_constant(
                                                                                              OPS_I32,
                                                                                              SHAPE(ROWS),
                                                                                              DENSE, 1);
    FOR_EACH_TARGET(t) {
        if (!CHECK_OK(ops_scatter(&t->ctx, array_on(table, t), array_on(rows, t), array_on(ones, t))))
            continue;
        const double *const got = array_result(table, t);
        for (int i = 0; i < LENGTH; i++) {
            bool found = false;
            for (int row = 0; row < ROWS; row++)
                found |= rows->values[row * LENGTH + i] == got[LENGTH + i];
            CHECK(found && got[i] == 7 && got[2 * LENGTH + i] == 7);
        }
    }
}

/* ---- Bad input ---- */

enum { TABLE_ROWS = 4 };
static const int64_t too_high[] = {TABLE_ROWS, INT32_MAX, INT64_C(0x100000001), INT64_MAX};
static const int64_t negative[] = {-1, -TABLE_ROWS, -INT64_C(0xFFFFFFFF), INT64_MIN};

static void a_bad_gather_is_refused_on_the_host_and_gives_nan_on_the_gpu(void)
{
    for (int i = 0; i < 4 * COUNT(too_high); i++) {
        const ops_dtype from = type_at(is_weight_type, i),
                        to = i % 3 ? type_at(is_float, i) : type_at(is_integer, i);
        const int64_t length = dtype_group(from) * (i % 2 ? 8 : 1), high = too_high[i / 4],
                      low = negative[i / 4];
        describe_case("rows 1, %lld and %lld of %s to %s", (long long)high, (long long)low, dtype_name(from),
                      dtype_name(to));
        const struct job job = {{&indexing_ops[GATHER], .flags = OPS_TRANS_B, .packed = random_in(0, 2) == 0},
                                array_constant(to, SHAPE(3, length), DENSE, 7),
                                .in = {i & 2 ? indices_of(1, high, low) : indices_of(1, low, high),
                                       array_new(from, SHAPE(TABLE_ROWS, length), DENSE, INTEGERS)}};
        double *const wanted = filled(3 * length, is_float(to) ? NAN : 0);
        memcpy(wanted, job.in[SOURCE]->values + length, (size_t)length * sizeof *wanted);
        check_bad_index(&job, "indices[1] is", wanted, NULL);
    }
}

static void a_bad_scatter_is_refused_on_the_host_and_skipped_on_the_gpu(void)
{
    for (int i = 0; i < COUNT(too_high); i++) {
        describe_case("rows 1, %lld and %lld", (long long)negative[i], (long long)too_high[i]);
        const struct job job = {
            {.op = &indexing_ops[SCATTER]},
            array_constant(OPS_F32, SHAPE(TABLE_ROWS, 2), DENSE, 7),
            .in = {indices_of(1, negative[i], too_high[i]), array_constant(OPS_F32, SHAPE(3, 2), DENSE, 2)}};
        check_bad_index(&job, "indices[2] is", LIST(7, 7, 2, 2, 7, 7, 7, 7), NULL);
    }
}

static void a_table_with_no_rows_has_no_good_index(void)
{
    const struct job job = {{.op = &indexing_ops[GATHER]},
                            array_constant(OPS_F32, SHAPE(3, 1), DENSE, 7),
                            .in = {indices_of(0, 0, 0), array_new(OPS_F32, SHAPE(0, 1), DENSE, NANS)}};
    check_bad_index(&job, "table has 0 rows", LIST(NAN, NAN, NAN), NULL);
}

static void bad_arguments_leave_the_output_untouched(void)
{
    struct array *const result = array_constant(OPS_F32, SHAPE(3, 8), DENSE, 7), *const input = array_new(
                                                                                     OPS_F32, SHAPE(4, 8),
                                                                                     DENSE, REALS);
    FOR_EACH_TARGET(t) {
        const ops_context *const ctx = &t->ctx;
        const ops_tensor out = array_on(result, t), x = array_on(input, t),
                         indices = array_on(indices_of(0, 1, 2), t);
        CHECK_ERROR(ops_gather(ctx, out, ops_slice(x, 1, 0, 5), indices), OPS_ERR_SHAPE, "pick [3, 5]");
        CHECK_ERROR(ops_gather(ctx, out, x, ops_select(x, 1, 0)), OPS_ERR_UNSUPPORTED, "i32 or i64");
        CHECK_ERROR(ops_gather(ctx, out, out, indices), OPS_ERR_ARGUMENT, "overlap");
        CHECK_ERROR(ops_scatter(ctx, out, x, indices), OPS_ERR_SHAPE, "rows is [4, 8]");
        CHECK_ERROR(ops_scatter(ctx, out, out, indices), OPS_ERR_ARGUMENT, "overlap");
        CHECK_ALL(result, t, 7);
    }
}

int main(void)
{
    RUN_ON_TARGETS(rows_are_picked_along_the_first_axis);
    RUN_ON_TARGETS(gather_between_any_types_and_views);
    RUN_ON_TARGETS(scatter_between_any_types_and_views);
    RUN_ON_TARGETS(six_axes_of_indices_that_do_not_merge);
    RUN_ON_TARGETS(enough_rows_for_every_thread);
    RUN_ON_TARGETS(a_scatter_writes_a_cache);
    RUN_ON_TARGETS(dense_rows_convert);
    RUN_ON_TARGETS(gather_from_blocks);
    RUN_ON_TARGETS(gather_from_packed_weights);
    RUN_ON_TARGETS(large_integers_convert_as_a_copy_does);
    RUN_ON_TARGETS(a_repeated_index_gets_one_of_its_values);
    RUN_ON_TARGETS(a_bad_gather_is_refused_on_the_host_and_gives_nan_on_the_gpu);
    RUN_ON_TARGETS(a_bad_scatter_is_refused_on_the_host_and_skipped_on_the_gpu);
    RUN_ON_TARGETS(a_table_with_no_rows_has_no_good_index);
    RUN_ON_TARGETS(bad_arguments_leave_the_output_untouched);
    return finish_tests();
}
