/* Gather and scatter, on a patch of whole rows whose table is not yet moved by the indices. */
#ifndef OPS_CPU_ROWS_INDEX_H
#define OPS_CPU_ROWS_INDEX_H

#include "cpu/cpu.h"

void opsi_gather_rows(const struct kernel_set *set, const struct rows *rows, const struct patch *patch);

/* Writes only the rows of the table whose index is `share` modulo `shares`. */
void opsi_scatter_rows(const struct kernel_set *set, const struct rows *rows, const struct patch *patch,
                       int share, int shares);

#endif
