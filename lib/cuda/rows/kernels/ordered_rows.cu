/* Softmax and the norms for any strides, types and length, with the bits of OPS_REPRODUCIBLE. Each pass reads
 * the row again, and a warp takes one run of it at a time. A SHORT row is one step, of a part of a warp, and
 * stays in its registers. */
#include "cuda/rows/kernels/access.cuh"
#include "cuda/rows/kernels/team.cuh"

DEVICE_FN float decay(float x)
{
    return Fitted::exp_of_minus_abs(x);
}

DEVICE_FN double decay(double x)
{
    return exp(x);
}

DEVICE_FN float logarithm(float x)
{
    return Fitted::math_log(x);
}

DEVICE_FN double logarithm(double x)
{
    return log(x);
}

template <class real, bool SHORT> class OrderedRow
{
    static constexpr int N = LOADS_IN_FLIGHT * sizeof(float) / sizeof(real);
    const ordered_arguments &p;
    const int64_t row, columns = p.axis[COLUMN].size;
    const int lanes = SHORT ? p.team_size : WARP, warps = SHORT ? 1 : p.team_size / WARP;
    const int lane = threadIdx.x & (lanes - 1), step = N * lanes;
    const char *const from = start_of(p.x);
    real held[N];

    DEVICE_FN char *start_of(const view &v) const
    {
        return locate(v, p.axis, ROW, min(row, p.rows - 1));
    }

    /* How many columns lie from this lane's first one to the end of the row, or of the step. */
    DEVICE_FN int left_of(int64_t first) const
    {
        return within(first, columns, step) - lane;
    }

    /* A lane's elements of the step that starts at first. */
    DEVICE_FN void read(const view &v, const char *start, int64_t first, real (&to)[N]) const
    {
        const int dtype = sizeof(real) == 8 ? OPS_F64 : v.dtype, left = left_of(first);
        const char *at = start + (first + lane) * v.stride[COLUMN];
        Raw<real> raw[N];
        UNROLL
        for (int i = 0; i < N; i++, at += lanes * v.stride[COLUMN])
            raw[i] = i * lanes < left ? load_raw<real>(at, dtype) : 0;
        UNROLL
        for (int i = 0; i < N; i++)
            to[i] = widen(raw[i], dtype);
    }

    /* Each lane stands for several of a whole warp's, and folds those first. */
    template <int STANDS_FOR, class Join, class Add> DEVICE_FN real total_of_held(Join join, Add add) const
    {
        real sum[STANDS_FOR];
        UNROLL
        for (int i = 0; i < N; i++) {
            const real before = i < STANDS_FOR ? join.identity() : sum[i % STANDS_FOR];
            sum[i % STANDS_FOR] = i * lanes < left_of(0) ? add(before, held[i]) : before;
        }
        UNROLL
        for (int half = STANDS_FOR / 2; half > 0; half /= 2) {
            UNROLL
            for (int i = 0; i < half; i++)
                sum[i] = join(sum[i], sum[i + half]);
        }
#pragma unroll 1
        for (int half = lanes / 2; half > 0; half /= 2)
            sum[0] = join(sum[0], from_lane_across(sum[0], half));
        return sum[0];
    }

    /* A lane's total takes in an element by add(total, x). */
    template <class Join, class Add> DEVICE_FN real total(Join join, Add add) const
    {
        if constexpr (SHORT)
            return lanes == WARP       ? total_of_held<1>(join, add)
                   : lanes == WARP / 2 ? total_of_held<2>(join, add)
                   : lanes == WARP / 4 ? total_of_held<4>(join, add)
                                       : total_of_held<N>(join, add);
        else
            return total_of_runs(join, add);
    }

    template <class Join, class Add> DEVICE_FN real total_of_runs(Join join, Add add) const
    {
        return join_in_pairs<real>((columns + SUM_RUN - 1) / SUM_RUN, warps, join, [&](int64_t run) {
            const int length = within(run * SUM_RUN, columns, SUM_RUN);
            real sum = join.identity();
#pragma unroll 1
            for (int done = 0; done < length; done += step) {
                real x[N];
                read(p.x, from, run * SUM_RUN + done, x);
                UNROLL
                for (int i = 0; i < N; i++)
                    sum = done + i * WARP + lane < length ? add(sum, x[i]) : sum;
            }
            return fold(sum, join);
        });
    }

    /* finish(x, first) turns a step's elements into results. A thread writes only what it has just read. */
    template <class Finish> DEVICE_FN void write(Finish finish) const
    {
        char *const out = start_of(p.out);
#pragma unroll 1
        for (int64_t first = (warp_index() & (warps - 1)) * step; first < columns; first += warps * step) {
            real x[N];
            if constexpr (SHORT)
                memcpy(x, held, sizeof x);
            else
                read(p.x, from, first, x);
            finish(x, first);
            char *to = out + (first + lane) * p.out.stride[COLUMN];
            const int left = row < p.rows ? left_of(first) : 0;
            UNROLL
            for (int i = 0; i < N; i++, to += lanes * p.out.stride[COLUMN]) {
                if (i * lanes < left)
                    store(to, sizeof(real) == 8 ? OPS_F64 : p.out.dtype, x[i]);
            }
        }
    }

    DEVICE_FN void read_term(const view &v, const char *start, int64_t first, real absent,
                             real (&to)[N]) const
    {
        if (v.data)
            return read(v, start, first, to);
        UNROLL
        for (real &x : to)
            x = absent;
    }

  public:
    /* A row that does not exist goes through the motions, for the sake of its warp. */
    DEVICE_FN OrderedRow(const ordered_arguments &p, int64_t row) : p(p), row(row)
    {
        if constexpr (SHORT)
            read(p.x, from, 0, held);
    }

    DEVICE_FN void softmax() const
    {
        const real peak = total(Peak<real>{}, Peak<real>{});
        const real sum = total(Sum<real>{}, [&](real sum, real x) { return sum + decay(x - peak); });
        const bool is_log = p.normaliser == LOG_SOFTMAX;
        const real last = sum == 0 ? 0 : is_log ? logarithm(sum) : 1 / sum;
        write([&](real(&x)[N], int64_t) {
            UNROLL
            for (real &y : x)
                y = is_log ? (y - peak) - last : decay(y - peak) * last;
        });
    }

    /* An RMS norm subtracts +0 twice, which changes no bit. */
    DEVICE_FN void norm() const
    {
        real origin = 0, mean = 0;
        if (p.normaliser == LAYER_NORM) {
            origin = load<real>(from, p.x.dtype);
            mean = total(Sum<real>{}, [&](real sum, real x) { return sum + (x - origin); }) / (real)columns;
        }
        const auto centred = [&](real x) { return (x - origin) - mean; };
        const real squares =
            total(Sum<real>{}, [&](real sum, real x) { return fma(centred(x), centred(x), sum); });
        const real scale = 1 / sqrt(squares / (real)columns + (real)p.epsilon);
        const char *const gammas = start_of(p.gamma), *const betas = start_of(p.beta);
        write([&](real(&x)[N], int64_t first) {
            real gamma[N], beta[N];
            read_term(p.gamma, gammas, first, 1, gamma);
            read_term(p.beta, betas, first, -(real)0, beta);
            UNROLL
            for (int i = 0; i < N; i++)
                x[i] = fma(centred(x[i]) * scale, gamma[i], beta[i]);
        });
    }
};

template <class real, bool SHORT> DEVICE_FN void ordered_rows(const ordered_arguments &p)
{
    const int64_t teams = blockDim.x / p.team_size;
    release_next_kernel();
    await_earlier_kernels();
    for (int64_t first = blockIdx.x * teams; first + warp_index() * WARP / p.team_size < p.rows;
         first += gridDim.x * teams) {
        const OrderedRow<real, SHORT> work(p, first + threadIdx.x / p.team_size);
        if (p.normaliser >= RMS_NORM)
            work.norm();
        else
            work.softmax();
    }
}

KERNEL(MOST_THREADS) ordered_rows_f32(const __grid_constant__ ordered_arguments p)
{
    ordered_rows<float, false>(p);
}

KERNEL(MOST_THREADS) ordered_rows_f64(const __grid_constant__ ordered_arguments p)
{
    ordered_rows<double, false>(p);
}

KERNEL(BLOCK_THREADS) short_rows_f32(const __grid_constant__ ordered_arguments p)
{
    ordered_rows<float, true>(p);
}

KERNEL(BLOCK_THREADS) short_rows_f64(const __grid_constant__ ordered_arguments p)
{
    ordered_rows<double, true>(p);
}
