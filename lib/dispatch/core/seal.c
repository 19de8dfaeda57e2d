/* Keeps a program inside an ops_expr. */
#include "dispatch/core/seal.h"

#include "dispatch/core/report.h"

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

void opsi_expr_seal(ops_expr *expr, const struct program *program)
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
