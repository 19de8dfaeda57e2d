/* Parsing an expression, and setting its parameters. */
#include "dispatch/core/parse.h"
#include "dispatch/core/report.h"
#include "dispatch/core/seal.h"
#include "os/float_mode.h"

static ops_status parse(ops_expr *expr, const char *text)
{
    TRY(require(expr, "expr"));
    TRY(require(text, "text"));
    struct program program;
    const float_mode callers = enter_default_mode();
    const ops_status status = opsi_parse(&program, text);
    restore_mode(callers);
    if (status == OPS_OK)
        opsi_expr_seal(expr, &program);
    return status;
}

ops_status ops_expr_parse(ops_expr *expr, const char *text)
{
    return opsi_report(__func__, parse(expr, text));
}

static ops_status set_parameter(ops_expr *expr, int parameter, double value)
{
    struct program program;
    TRY(opsi_expr_unseal(&program, expr));
    if (parameter < 0 || parameter >= MAX_PARAMETERS)
        return opsi_fail(OPS_ERR_ARGUMENT, "parameter is %d; valid values are 0 to %d", parameter,
                         MAX_PARAMETERS - 1);
    program.constant[parameter] = value;
    program.unset &= (uint8_t) ~(1U << parameter);
    opsi_expr_seal(expr, &program);
    return OPS_OK;
}

ops_status ops_expr_set(ops_expr *expr, int parameter, double value)
{
    return opsi_report(__func__, set_parameter(expr, parameter, value));
}
