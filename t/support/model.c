/* One rounding for each operation, whatever the compiler would contract. */
#include "support/model.h"

#include "kit/work.h"

#include <math.h>

static bool in_f64;

void model_in(ops_dtype dtype)
{
    in_f64 = dtype == OPS_F64;
}

double fused(double a, double b, double c)
{
    return in_f64 ? fma(a, b, c) : fmaf((float)a, (float)b, (float)c);
}

double plus(double a, double b)
{
    return fused(1, a, b);
}

double times(double a, double b)
{
    return fused(a, b, -0.0);
}

double rounded(double value)
{
    return in_f64 ? value : (float)value;
}

double fold(double lane[32])
{
    for (int half = 16; half >= 1; half /= 2)
        for (int j = 0; j < half; j++)
            lane[j] = plus(lane[j], lane[j + half]);
    return lane[0];
}

struct function {
    const char *text;
    bool parsed;
    ops_expr expr;
};

static double apply(struct function *function, double argument)
{
    static ops_context portable;
    if (!portable.handle)
        open_portable(&portable);
    if (!function->parsed)
        function->expr = expression(function->text);
    function->parsed = true;
    float x = (float)argument, y = 0;
    const ops_tensor input = ops_vector(&x, OPS_F32, 1);
    must(ops_map(&portable, ops_vector(&y, OPS_F32, 1), &function->expr, &input, 1, OPS_REPRODUCIBLE));
    return y;
}

double decay(double x)
{
    static struct function function = {.text = "exp(x0)"};
    return fabs(x) > 87 ? 0 : apply(&function, -fabs(x));
}

double model_log(double x)
{
    static struct function function = {.text = "log(x0)"};
    return apply(&function, x);
}

double model_tanh(double x)
{
    static struct function function = {.text = "tanh(x0)"};
    return apply(&function, x);
}

void check_against_model(const struct job *job, double *results)
{
    encode_values(job->out->view.dtype, results, job->out->count);
    check_job_bits(job, results);
}
