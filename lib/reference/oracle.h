/* The oracle's arithmetic. It is written for plainness, and shares nothing with the kernels that it judges.
 */
#ifndef OPS_REFERENCE_ORACLE_H
#define OPS_REFERENCE_ORACLE_H

#include "dispatch/core/problem.h"

double opsi_oracle_read(int32_t dtype, const void *element);
void opsi_oracle_write(int32_t dtype, void *element, double value);
int64_t opsi_oracle_read_integer(int32_t dtype, const void *element);
void opsi_oracle_write_integer(int32_t dtype, void *element, int64_t value);
double opsi_oracle_read_block(int32_t dtype, const unsigned char *block, int i);
void opsi_oracle_write_block(int32_t dtype, unsigned char *block, const double *value);
double opsi_oracle_evaluate(const struct program *program, const double input[MAX_INPUTS], bool is_f64);

#endif
