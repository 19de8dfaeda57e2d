/* Filters in Winograd's form: for each panel, each run of channels and each place in a square, a matrix of
 * f32. */
#ifndef OPS_CPU_CONV_WINOGRAD_FILTERS_H
#define OPS_CPU_CONV_WINOGRAD_FILTERS_H

#include "cpu/cpu.h"

bool opsi_suits_winograd(const struct kernel_set *set, const struct conv *conv);
int opsi_winograd_side(const struct conv *conv);

/* These two are for one group of filters. */
int64_t opsi_winograd_bytes(const struct kernels *kernels, const struct conv *conv);
void opsi_pack_winograd(const struct kernel_set *set, char *to, const struct conv *conv, int64_t group);

#endif
