/* The oracle's arithmetic. It is written for plainness, and shares nothing with the kernels that it judges.
 */
#ifndef OPS_REFERENCE_ORACLE_H
#define OPS_REFERENCE_ORACLE_H

#include "dispatch/core/problem.h"

double opsi_oracle_read(int32_t dtype, const void *element);
void opsi_oracle_write(int32_t dtype, void *element, double value);
/* These two take the types with blocks. The offset is in elements. */
double opsi_oracle_read_at(int32_t dtype, const char *data, int64_t offset);
void opsi_oracle_write_block(int32_t dtype, char *block, const double value[32]);
double opsi_oracle_evaluate(const struct program *program, const double input[MAX_INPUTS]);

#endif
