/* Keeps a program inside an ops_expr. */
#include "dispatch/core/seal.h"

#include "dispatch/core/report.h"

#include <string.h>

enum { WORDS = sizeof(ops_expr) / sizeof(uint64_t), SEAL = WORDS - 1 };
_Static_assert(sizeof(struct program) <= SEAL * sizeof(uint64_t), "a program must fit in an ops_expr");

/* Or changes to two top bits would cancel. */
static inline uint64_t folded(uint64_t word)
{
    return word ^ word >> 32;
}

/* Fletcher's two sums: cheap enough for every call, and sensitive to the order of the words. They are kept
 * for even and odd words apart, which is one vector. Each word has an odd weight of its own, so no change to
 * one word goes unseen. */
static uint64_t checksum(const ops_expr *expr)
{
    uint64_t sum[2] = {UINT64_C(0x6F70732D65787072), 0}, sum_of_sums[2] = {0, 0};
    for (int i = 0; i + 1 < SEAL; i += 2)
        for (int lane = 0; lane < 2; lane++) {
            sum[lane] += folded(expr->opaque[i + lane]);
            sum_of_sums[lane] += sum[lane];
        }
    return 3 * (folded(expr->opaque[SEAL - 1]) + sum[0]) + sum[1] + 4 * (sum_of_sums[0] + sum_of_sums[1]);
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
