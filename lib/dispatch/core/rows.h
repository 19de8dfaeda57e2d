/* The steps that the operators on rows share. */
#ifndef OPS_DISPATCH_CORE_ROWS_H
#define OPS_DISPATCH_CORE_ROWS_H

#include "dispatch/core/call.h"

/* One of them on its way from the caller's arguments to a backend. */
struct rows_call {
    struct problem problem;
    struct argument out, workspace;
};

/* Once out has been checked by itself. The problem gets its shape, and no inputs. */
ops_status opsi_start_rows(const ops_context *ctx, struct rows_call *call, enum row_operation operation,
                           unsigned flags);

/* An input may share memory with neither out nor the workspace. */
ops_status opsi_check_row_input(const struct rows_call *call, const struct argument *input);

/* Adds an input that lacks the `missing` innermost axes of the problem, and so is the same along them. */
void opsi_add_row_input(struct rows_call *call, const struct argument *input, int missing);

/* For a shape that no one tensor has, and so none has vouched for. */
ops_status opsi_check_element_count(const ops_tensor *shape, const char *origin);

/* The first `inner` axes make a row; with none, each element is one. Passes if out is empty. */
ops_status opsi_solve_rows(const ops_context *ctx, struct rows_call *call, int inner);

#endif
