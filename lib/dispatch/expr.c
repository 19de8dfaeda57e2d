/* Keeps a program inside an ops_expr. */
#include "dispatch/expr.h"

#include "dispatch/run.h"
#include "os/float_mode.h"

#include <string.h>

enum { WORDS = sizeof(ops_expr) / sizeof(uint64_t), SEAL = WORDS - 1 };
_Static_assert(sizeof(struct program) <= SEAL * sizeof(uint64_t), "a program must fit in an ops_expr");

/* Fletcher's two sums: cheap enough for every call, and sensitive to the order of the words. */
static uint64_t checksum(const ops_expr *expr)
{
    uint64_t sum = UINT64_C(0x6F70732D65787072), sum_of_sums = 0;
    for (int i = 0; i < SEAL; i++) {
        sum += expr->opaque[i] ^ expr->opaque[i] >> 32; /* or changes to two top bits would cancel */
        sum_of_sums += sum;
    }
    return sum + 2 * sum_of_sums; /* each word has an odd weight, so no change to one word goes unseen */
}

static void seal(ops_expr *expr, const struct program *program)
{
    *expr = (ops_expr){{0}};
    memcpy(expr->opaque, program, sizeof *program);
    expr->opaque[SEAL] = checksum(expr);
}

ops_status opsi_expr_unseal(struct program *program, const ops_expr *expr)
{
    TRY(require(expr, "expr"));
    if (expr->opaque[SEAL] != checksum(expr))
        return opsi_fail(OPS_ERR_ARGUMENT, "expr was not filled by ops_expr_parse, or has been overwritten");
    memcpy(program, expr->opaque, sizeof *program);
    return OPS_OK;
}

static ops_status parse(ops_expr *expr, const char *text)
{
    TRY(require(expr, "expr"));
    TRY(require(text, "text"));
    struct program program;
    const float_mode callers = enter_default_mode();
    const ops_status status = opsi_parse(&program, text);
    restore_mode(callers);
    if (status == OPS_OK)
        seal(expr, &program);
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
    seal(expr, &program);
    return OPS_OK;
}

ops_status ops_expr_set(ops_expr *expr, int parameter, double value)
{
    return opsi_report(__func__, set_parameter(expr, parameter, value));
}
