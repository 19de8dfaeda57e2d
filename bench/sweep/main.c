/* Looks for slow paths: times random calls, each beside its floor, and prints CSV.
 *
 * The floor is the longer of a dense copy that moves as many bytes, and of the call's arithmetic at the rate
 * of a large product. Results are not judged here, since the tests do that on views of every kind. */
#include "bench/sweep/calls.h"
#include "kit/clock.h"
#include "kit/families.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_CALLS = 3000, TURNS = 3 };

static ops_context ctx;
static char *output, *inputs[MOST_INPUTS], *packed, *small_integers;
static int32_t *indices;

static void *on_device(const void *contents, size_t size)
{
    void *memory;
    must(ops_alloc(ctx.handle, &memory, size));
    must(ops_upload(&ctx, memory, contents, size));
    must(ops_sync(&ctx));
    return memory;
}

static void make_operands(void)
{
    uint64_t *const words = allocate(MOST_OPERAND_BYTES);
    /* In every type, these bytes make normal numbers under 2. */
    for (size_t i = 0; i < MOST_OPERAND_BYTES / sizeof *words; i++)
        words[i] = (random_bits() & 0x0303030303030303) | 0x3C3C3C3C3C3C3C3C;
    for (int i = 0; i < MOST_INPUTS; i++)
        inputs[i] = on_device(words, MOST_OPERAND_BYTES);
    output = on_device(words, MOST_OPERAND_BYTES);
    packed = on_device(words, MOST_OPERAND_BYTES);
    for (size_t i = 0; i < MOST_OPERAND_BYTES / sizeof *words; i++)
        words[i] &= 0x0F;
    small_integers = on_device(words, MOST_OPERAND_BYTES);
    int32_t *const ascending = (int32_t *)words;
    for (int32_t i = 0; i < MOST_OPERAND_BYTES / (int32_t)sizeof i; i++)
        ascending[i] = i;
    indices = on_device(ascending, MOST_OPERAND_BYTES);
    free(words);
}

static void place(ops_tensor *tensor, char *memory)
{
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->stride[axis] < 0)
            memory += dense_bytes((ops_dtype)tensor->dtype, (1 - tensor->shape[axis]) * tensor->stride[axis]);
    tensor->data = memory;
}

/* The best of a few turns, or 0 if the library refuses the call. */
static double time_of(const struct work *work, struct operands o)
{
    place(&o.out, output);
    for (int i = 0; i < o.count; i++)
        place(&o.in[i], work->op->indices >> i & 1     ? (char *)indices
                        : is_index_type(o.in[i].dtype) ? small_integers
                                                       : inputs[i]);
    size_t size = MOST_OPERAND_BYTES;
    if ((work->packed && pack_weights(&ctx, work, &o.in[WEIGHTS], packed, &size)) ||
        work->op->call(&ctx, work, &o))
        return 0;
    must(ops_sync(&ctx));
    /* A GPU's turn must be long beside the wait for it. */
    const int repeats = ops_handle_device(ctx.handle) == OPS_DEVICE_CUDA ? 32 : 1;
    double best = INFINITY;
    for (int turn = 0; turn < TURNS; turn++) {
        const double start = seconds();
        for (int i = 0; i < repeats; i++)
            must(work->op->call(&ctx, work, &o));
        must(ops_sync(&ctx));
        best = fmin(best, (seconds() - start) / repeats);
    }
    return best;
}

static double time_of_dense(struct work work)
{
    work = settled(work);
    return time_of(&work, work_operands(&work));
}

static double seconds_of_operation(ops_dtype dtype)
{
    enum { SIDE = 1536 };
    const struct work work = {op_named("gemm"), SHAPE(SIDE, SIDE, SIDE), dtype, .flags = OPS_TRANS_B,
                              .alpha = 1};
    return time_of_dense(work) / work_multiply_adds(&work);
}

static double seconds_to_move(double bytes)
{
    const double copied = fmin(bytes / 2, MOST_OPERAND_BYTES);
    const struct work work = {.op = op_named("copy"), SHAPE((int64_t)(copied / sizeof(float))), OPS_F32};
    return time_of_dense(work) * bytes / (2 * copied);
}

int main(int argc, char **argv)
{
    program_name = "sweep";
    char *end = NULL;
    const long count = argc > 1 ? strtol(argv[1], &end, 10) : USUAL_CALLS;
    if (argc > 3 || count <= 0 || (end && *end))
        give_up("usage: sweep [CALLS [OPERATOR]]; OPS_DEVICE, OPS_THREADS and OPS_ISA apply");
    const struct op *const only = argc > 2 ? op_named(argv[2]) : NULL;
    must(ops_open(&ctx, NULL));
    make_operands();
    const double of_f32 = seconds_of_operation(OPS_F32), of_f64 = seconds_of_operation(OPS_F64);
    printf("# %s\nseed,operator,contiguous,microseconds,over floor,path,\"sizes; each operand's type and "
           "strides\"\n",
           ops_handle_describe(ctx.handle));
    for (long seed = 1; seed <= count; seed++, arrays_release()) {
        struct call call;
        draw_call(&call, (uint64_t)seed);
        const double time = only && call.work.op != only ? 0 : time_of(&call.work, call.operands);
        if (time == 0)
            continue;
        const char *const path = ops_last_path();
        const double least = fmax(seconds_to_move(call.bytes),
                                  call.operations * (call.work.type == OPS_F64 ? of_f64 : of_f32));
        printf("%ld,%s,%d,%.1f,%.2f,%s,\"%s\"\n", seed, call.work.op->name, call.is_contiguous, time * 1e6,
               time / least, path, call.text);
    }
    flush_output();
}
