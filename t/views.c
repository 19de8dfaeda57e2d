/* The view helpers name the right elements, and report misuse through the next operator. */
#include "support/refusal.h"

#include <string.h>

/* Views of it reach far outside, but no element is ever read. */
static float memory[1024];

static int64_t count_of(const ops_tensor *t)
{
    int64_t count = 1;
    for (int axis = 0; axis < t->rank; axis++)
        count *= t->shape[axis];
    return count;
}

/* Where the element of this number, in row-major order, lies in the memory. */
static int64_t place_of(const ops_tensor *t, int64_t number)
{
    int64_t place = (intptr_t)((uintptr_t)t->data - (uintptr_t)memory) / (intptr_t)sizeof(float);
    for (int axis = t->rank - 1; axis >= 0; number /= t->shape[axis--])
        place += number % t->shape[axis] * t->stride[axis];
    return place;
}

/* Most axes carry on from the next, as in a dense tensor. The others are stepped, reversed or broadcast. */
static ops_tensor random_view(void)
{
    static const int64_t sizes[] = {1, 1, 2, 2, 3, 4, 6}, factors[] = {1, 1, 1, 1, 1, 1, 2, -1, 0};
    ops_tensor t = {memory, OPS_F32, (int32_t)random_in(0, OPS_MAX_RANK), OPS_CONSTANT, 0, {0}, {0}};
    for (int64_t axis = t.rank - 1, step = 1; axis >= 0; axis--) {
        t.shape[axis] = RANDOM_OF(sizes);
        step = (step ? step : 1) * RANDOM_OF(factors);
        t.stride[axis] = t.shape[axis] == 1 && random_in(0, 1) ? INT64_MIN : step;
        step *= t.shape[axis];
    }
    return t;
}

static bool keeps_the_rest(const ops_tensor *view, int rank)
{
    return view->rank == rank && view->dtype == OPS_F32 && view->flags == OPS_CONSTANT && view->layout == 0;
}

static bool has_the_elements_of(const ops_tensor *view, const ops_tensor *t)
{
    for (int64_t i = 0; i < count_of(t); i++)
        if (place_of(view, i) != place_of(t, i))
            return false;
    return true;
}

/* The only strides that could work are those of one step along each axis. */
static bool has_a_view_as(const ops_tensor *t, int rank, const int64_t *shape)
{
    ops_tensor view = ops_dense(t->data, OPS_F32, rank, shape);
    for (int axis = 0; axis < rank; axis++)
        view.stride[axis] = shape[axis] > 1 ? place_of(t, view.stride[axis]) - place_of(t, 0) : 0;
    return has_the_elements_of(&view, t);
}

static void reshape_finds_a_view_whenever_there_is_one(void)
{
    int views = 0, copies = 0;
    for (int trial = 0; trial < 20000; trial++) {
        if (!sampled())
            continue;
        describe_case("trial %d", trial);
        const ops_tensor t = random_view();
        const int rank = (int)random_in(count_of(&t) > 1, OPS_MAX_RANK);
        int64_t shape[OPS_MAX_RANK] = {1, 1, 1, 1, 1, 1}, asked[OPS_MAX_RANK];
        for (int64_t left = count_of(&t), prime; left > 1; left /= prime)
            shape[random_in(0, rank - 1)] *= prime = left % 2 ? 3 : 2;
        memcpy(asked, shape, sizeof asked);
        asked[random_in(0, OPS_MAX_RANK - 1)] = -1;
        const ops_tensor view = ops_reshape(t, rank, asked);
        if (has_a_view_as(&t, rank, shape)) {
            views++;
            CHECK(keeps_the_rest(&view, rank) &&
                  memcmp(view.shape, shape, (size_t)rank * sizeof *shape) == 0 &&
                  has_the_elements_of(&view, &t));
        } else {
            copies++;
            CHECK_ERROR(ops_copy(&oracle, ops_vector(out_data, OPS_F32, 1), view), OPS_ERR_SHAPE,
                        "copy it with ops_copy");
        }
    }
    CHECK(views + copies < 100 || (views > 0 && copies > 0));
}

static void an_empty_tensor_takes_any_empty_shape(void)
{
    const ops_tensor empty = ops_transpose(ops_matrix(NULL, OPS_F32, 0, 6), 0, 1);
    const ops_tensor given = ops_reshape(empty, 3, (int64_t[]){5, 0, 7}),
                     found = ops_reshape(empty, 2, (int64_t[]){-1, 4});
    CHECK(given.rank == 3 && given.shape[0] == 5 && given.shape[1] == 0 && given.shape[2] == 7);
    CHECK(found.rank == 2 && found.shape[0] == 0 && found.shape[1] == 4);
}

static void permute_is_a_series_of_transposes(void)
{
    for (int trial = 0; trial < 500; trial++) {
        describe_case("trial %d", trial);
        const ops_tensor t = random_view();
        ops_tensor wanted = t;
        int axes[OPS_MAX_RANK];
        for (int axis = 0; axis < t.rank; axis++) {
            const int other = (int)random_in(0, axis);
            axes[axis] = other == axis ? 0 : axes[other];
            axes[other] = random_in(0, 1) ? axis : axis - t.rank;
            wanted = ops_transpose(wanted, axis, other);
        }
        const ops_tensor view = ops_permute(t, t.rank ? axes : NULL);
        CHECK(keeps_the_rest(&view, t.rank) && memcmp(view.shape, wanted.shape, sizeof view.shape) == 0 &&
              has_the_elements_of(&view, &wanted));
    }
}

static void select_is_a_slice_without_its_axis(void)
{
    for (int trial = 0; trial < 500; trial++) {
        describe_case("trial %d", trial);
        const ops_tensor t = random_view();
        for (int axis = 0; axis < t.rank; axis++) {
            const int64_t index = random_in(0, t.shape[axis] - 1);
            const ops_tensor view = ops_select(t, trial % 2 ? axis : axis - t.rank, index),
                             slice = ops_slice(t, axis, index, 1);
            CHECK(keeps_the_rest(&view, t.rank - 1) && has_the_elements_of(&view, &slice));
            for (int kept = 0; kept < view.rank; kept++)
                CHECK(view.shape[kept] == t.shape[kept + (kept >= axis)]);
        }
    }
}

static void broadcast_repeats_new_axes_and_those_of_size_one(void)
{
    ops_tensor column = ops_matrix(memory, OPS_F32, 3, 1);
    column.flags = OPS_CONSTANT;
    const ops_tensor view = ops_broadcast(column, 3, (int64_t[]){2, 3, 4});
    CHECK(keeps_the_rest(&view, 3) && count_of(&view) == 24);
    for (int i = 0; i < 24; i++)
        CHECK(place_of(&view, i) == i / 4 % 3);
    CHECK(ops_broadcast(column, 2, (int64_t[]){3, 0}).shape[1] == 0);
}

static void views_of_blocks_count_weights(void)
{
    FOR_EACH_TYPE(dtype, has_blocks) {
        const int64_t length = dtype_group(dtype);
        const ops_tensor t = ops_matrix(memory, dtype, 6, 2 * length);
        const ops_tensor expert = ops_select(ops_reshape(t, 3, (int64_t[]){3, -1, length}), 0, 2);
        describe_case("%s", dtype_name(dtype));
        CHECK(expert.data == (char *)memory + 8 * dtype_bytes(dtype) && expert.shape[0] == 4 &&
              expert.stride[0] == length && expert.stride[1] == 1);
        REFUSED(ops_copy(&oracle, ops_vector(out_data, OPS_F32, 6), ops_select(t, 1, 0)), SHAPE,
                "cuts a block");
        REFUSED(
            ops_copy(&oracle, ops_matrix(out_data, OPS_F32, 4, 16), ops_reshape(t, 2, (int64_t[]){-1, 16})),
            SHAPE, "must be a multiple of");
    }
}

static ops_status copy_of(ops_tensor view)
{
    return ops_copy(&oracle, ops_matrix(out_data, OPS_F32, 4, 6), view);
}

static void misuse_is_reported_by_the_next_operator(void)
{
    const ops_tensor t = ops_matrix(memory, OPS_F32, 4, 6), spoiled = ops_select(t, 0, 4);
    REFUSED(copy_of(spoiled), ARGUMENT, "in was selected at index 4 from an axis of 4");
    REFUSED(copy_of(ops_select(t, 0, -1)), ARGUMENT, "index -1");
    REFUSED(copy_of(ops_select(t, 2, 0)), ARGUMENT, "axis 2 of a tensor of rank 2");
    REFUSED(copy_of(ops_permute(t, NULL)), ARGUMENT, "NULL axes");
    REFUSED(copy_of(ops_permute(t, (int[]){1, -1})), ARGUMENT, "axis 1 twice");
    REFUSED(copy_of(ops_permute(t, (int[]){0, 2})), ARGUMENT, "axis 2 of a tensor of rank 2");
    REFUSED(copy_of(ops_broadcast(t, 1, (int64_t[]){6})), SHAPE, "from rank 2 down to rank 1");
    REFUSED(copy_of(ops_broadcast(t, 2, (int64_t[]){8, 6})), SHAPE, "from an axis of 4 to one of 8");
    REFUSED(copy_of(ops_broadcast(t, 3, (int64_t[]){-1, 4, 6})), SHAPE, "cannot be negative");
    REFUSED(copy_of(ops_broadcast(t, 2, NULL)), ARGUMENT, "NULL shape");
    REFUSED(copy_of(ops_reshape(t, 2, NULL)), ARGUMENT, "NULL shape");
    REFUSED(copy_of(ops_reshape(t, 7, t.shape)), ARGUMENT, "made with rank 7");
    REFUSED(copy_of(ops_reshape(t, 2, (int64_t[]){5, 5})), SHAPE, "reshaped from 24 elements to 25");
    REFUSED(copy_of(ops_reshape(t, 2, (int64_t[]){5, -1})), SHAPE, "to a multiple of 5");
    REFUSED(copy_of(ops_reshape(t, 2, (int64_t[]){0, -1})), SHAPE, "to a multiple of 0");
    REFUSED(copy_of(ops_reshape(t, 2, (int64_t[]){-1, -1})), SHAPE, "beside a single -1");
    REFUSED(copy_of(ops_reshape(t, 2, (int64_t[]){-4, -6})), SHAPE, "negative");
    REFUSED(copy_of(ops_reshape(t, 2, (int64_t[]){INT64_MAX, 24})), SHAPE, "overflow");
    REFUSED(copy_of(ops_reshape(ops_transpose(t, 0, 1), 2, t.shape)), SHAPE, "axis 0 does not carry on");
    REFUSED(copy_of(ops_reshape(WITH(t, layout, 2), 2, t.shape)), ARGUMENT, "packed");
    REFUSED(
        copy_of(ops_select(
            ops_permute(ops_broadcast(ops_reshape(spoiled, 2, t.shape), 2, t.shape), (int[]){1, 0}), 0, 0)),
        ARGUMENT, "selected at index 4");
}

static void types_have_names_and_sizes(void)
{
    static const struct {
        ops_dtype dtype;
        const char *name;
        size_t bytes; /* of 64 elements */
    } types[] = {{OPS_F32, "f32", 256},        {OPS_F64, "f64", 512},  {OPS_F16, "f16", 128},
                 {OPS_BF16, "bf16", 128},      {OPS_I8, "i8", 64},     {OPS_U8, "u8", 64},
                 {OPS_I32, "i32", 256},        {OPS_I64, "i64", 512},  {OPS_Q8_0, "q8_0", 68},
                 {OPS_Q4_0, "q4_0", 36},       {OPS_Q5_0, "q5_0", 44}, {(ops_dtype)0, "unknown", 0},
                 {(ops_dtype)99, "unknown", 0}};
    for (int i = 0; i < COUNT(types); i++) {
        const ops_dtype dtype = types[i].dtype;
        describe_case("%s", types[i].name);
        CHECK(strcmp(ops_dtype_name(dtype), types[i].name) == 0 && ops_bytes(dtype, 64) == types[i].bytes);
        CHECK(ops_bytes(dtype, 48) == (has_blocks(dtype) ? 0 : types[i].bytes / 4 * 3));
        CHECK(ops_bytes(dtype, 0) == 0 && ops_bytes(dtype, -64) == 0);
    }
    CHECK(ops_bytes(OPS_F32, INT64_MAX / 2) == 0);
}

int main(void)
{
    mark_output();
    RUN(reshape_finds_a_view_whenever_there_is_one);
    RUN(an_empty_tensor_takes_any_empty_shape);
    RUN(permute_is_a_series_of_transposes);
    RUN(select_is_a_slice_without_its_axis);
    RUN(broadcast_repeats_new_axes_and_those_of_size_one);
    RUN(views_of_blocks_count_weights);
    RUN(misuse_is_reported_by_the_next_operator);
    RUN(types_have_names_and_sizes);
    return finish_tests();
}
