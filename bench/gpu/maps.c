/* The GPU benchmark's maps, each beside a device copy that moves as many bytes. */
#include "gpu.h"

#include "kit/families.h"

#include <math.h>

enum { CALLS = 8, SLOT_BYTES = 1 << 30 };

static const struct formula {
    const char *name, *op, *expression;
} formulas[] = {{"scale", "batch_k_scale", NULL},
                {"scale_plus", "batch_k_scale_plus", NULL},
                {"minus_scale", "batch_k_minus_scale", NULL},
                {"gated", "map", "silu(x0) * x1 + x2"},
                {"eight-clipped", "map", "max(tanh(x0 * x1 + x2) * 0.5 - abs(x1), relu(x2))"},
                {"eight-normalised", "map", "(x0 - x1) * rsqrt(square(x2) + 1) * 0.75 + x1 - 1"},
                {"eight-transcendental", "map", "gelu(x0) * sigmoid(x1) - x2 / (exp(x1) + abs(x0))"}};

static struct trial trial;
static double bytes; /* read and written */

static void call_map(int64_t number)
{
    trial_call(&trial, number);
}

static void call_copy(int64_t number)
{
    (void)number;
    MUST(cudaMemcpyAsync(device.arena + 4 * (size_t)SLOT_BYTES, trial.operands.in[0].data, (size_t)bytes / 2,
                         cudaMemcpyDeviceToDevice, device.stream));
}

static void run_row(const struct formula *formula, ops_dtype dtype, const int64_t size[3], bool alone)
{
    const struct shape shape = {size[2] > 1 ? 4 : 2, {size[0], size[1], size[2], 1}};
    start_row(SLOT_BYTES);
    if (!place(&trial, (struct work){op_named(formula->op), shape, dtype, .expression = formula->expression},
               &device.ctx))
        return;
    MUST(trial_faults(&trial, call_map));
    bytes = bytes_in(trial.operands.out) * (formula->expression ? 4 : 2);
    struct times times = race_graphs(call_map, alone ? NULL : call_copy, CALLS);
    /* In a graph a copy may go to a slower engine, so it is also timed outside one, and the faster counts. */
    if (!alone)
        times.theirs = fmin(times.theirs, eager_microseconds(call_copy, CALLS));
    report(formula->name, dtype_name(dtype), size, times.ours, times.theirs, bytes, ops_last_path());
}

void bench_maps(bool alone)
{
    static const int64_t shapes[][3] = {{65536, 1000, 1}, {1024, 2048, 49}, {256, 256, 3136}};
    static const ops_dtype dtypes[] = {OPS_F32, OPS_BF16};
    for (int type = 0; type < COUNT(dtypes); type++)
        for (int i = 0; i < COUNT(formulas); i++)
            for (int shape = 0; shape < (formulas[i].expression ? 1 : COUNT(shapes)); shape++)
                run_row(&formulas[i], dtypes[type], shapes[shape], alone);
}
