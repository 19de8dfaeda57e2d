/* Softmax and the norms for any strides, types and length, with the bits of OPS_REPRODUCIBLE. Each pass reads
 * the row again, and a warp takes one run of it at a time. */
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

template <class real> class OrderedRow
{
    static constexpr int N = LOADS_IN_FLIGHT * sizeof(float) / sizeof(real), STEP = N * WARP;
    const ordered_arguments &p;
    const int64_t row, columns = p.axis[COLUMN].size;
    const int warps = p.team_size / WARP;
    const char *const from = start_of(p.x);

    DEVICE_FN char *start_of(const view &v) const
    {
        return locate(v, p.axis, ROW, row);
    }

    /* How many columns lie from this lane's first one to the end of the row, or of the step. */
    DEVICE_FN int left_of(int64_t first) const
    {
        return within(first, columns, STEP) - lane_index();
    }

    /* A lane's elements of the step that starts at first. */
    DEVICE_FN void read(const view &v, const char *start, int64_t first, real (&to)[N]) const
    {
        const int dtype = sizeof(real) == 8 ? OPS_F64 : v.dtype, left = left_of(first);
        const char *at = start + (first + lane_index()) * v.stride[COLUMN];
        Raw<real> raw[N];
        UNROLL
        for (int i = 0; i < N; i++, at += WARP * v.stride[COLUMN])
            raw[i] = i * WARP < left ? load_raw<real>(at, dtype) : 0;
        UNROLL
        for (int i = 0; i < N; i++)
            to[i] = widen(raw[i], dtype);
    }

    /* A lane's total takes in an element by add(total, x). */
    template <class Join, class Add> DEVICE_FN real total(Join join, Add add) const
    {
        return join_in_pairs<real>((columns + SUM_RUN - 1) / SUM_RUN, warps, join, [&](int64_t run) {
            const int length = within(run * SUM_RUN, columns, SUM_RUN);
            real lane = join.identity();
#pragma unroll 1
            for (int done = 0; done < length; done += STEP) {
                real x[N];
                read(p.x, from, run * SUM_RUN + done, x);
                UNROLL
                for (int i = 0; i < N; i++)
                    lane = done + i * WARP + lane_index() < length ? add(lane, x[i]) : lane;
            }
            return fold(lane, join);
        });
    }

    /* finish(x, first) turns a step's elements into results. A thread writes only what it has just read. */
    template <class Finish> DEVICE_FN void write(Finish finish) const
    {
        char *const out = start_of(p.out);
#pragma unroll 1
        for (int64_t first = (warp_index() & (warps - 1)) * STEP; first < columns; first += warps * STEP) {
            real x[N];
            read(p.x, from, first, x);
            finish(x, first);
            char *to = out + (first + lane_index()) * p.out.stride[COLUMN];
            const int left = left_of(first);
            UNROLL
            for (int i = 0; i < N; i++, to += WARP * p.out.stride[COLUMN]) {
                if (i * WARP < left)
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
    DEVICE_FN OrderedRow(const ordered_arguments &p, int64_t row) : p(p), row(row)
    {
    }

    DEVICE_FN void softmax() const
    {
        const real peak = total(Peak<real>{}, Peak<real>{});
        const real sum = total(Sum<real>{}, [&](real lane, real x) { return lane + decay(x - peak); });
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
            mean = total(Sum<real>{}, [&](real lane, real x) { return lane + (x - origin); }) / (real)columns;
        }
        const auto centred = [&](real x) { return (x - origin) - mean; };
        const real squares =
            total(Sum<real>{}, [&](real lane, real x) { return fma(centred(x), centred(x), lane); });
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

template <class real> DEVICE_FN void ordered_rows(const ordered_arguments &p)
{
    const int64_t teams = blockDim.x / p.team_size;
    release_next_kernel();
    await_earlier_kernels();
    for (int64_t row = blockIdx.x * teams + threadIdx.x / p.team_size; row < p.rows;
         row += gridDim.x * teams) {
        const OrderedRow<real> work(p, row);
        if (p.normaliser >= RMS_NORM)
            work.norm();
        else
            work.softmax();
    }
}

KERNEL(MOST_THREADS) ordered_rows_f32(const __grid_constant__ ordered_arguments p)
{
    ordered_rows<float>(p);
}

KERNEL(MOST_THREADS) ordered_rows_f64(const __grid_constant__ ordered_arguments p)
{
    ordered_rows<double>(p);
}
