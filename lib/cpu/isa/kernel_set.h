/* A kernel set is what one name of OPS_ISA stands for: some features, and the kernels that need no others. */
#ifndef OPS_CPU_ISA_KERNEL_SET_H
#define OPS_CPU_ISA_KERNEL_SET_H

#include "cpu/isa/kernels.h"
#include "dispatch/core/settings.h"

struct kernel_set {
    enum isa isa;
    const char *name;
    struct {
        const char *map, *tile, *dot, *rows, *depthwise, *winograd, *pool, *general;
    } path;
    const struct kernels *f32, *f64;

    /* What single instructions add to f32 products; NULL without them. */
    const struct integer_kernels *integer;
    const struct two_row_kernels *two_rows;
    const struct pair_kernels *pairs;
    const struct matrix_kernels *matrix;
};

/* The best set that is built, and that needs only features of both the processor and the highest set. */
const struct kernel_set *opsi_kernel_set_pick(unsigned features, enum isa highest);

/* Whether configure has left out the set that would otherwise be picked. */
bool opsi_best_set_is_left_out(unsigned features, enum isa highest);

static inline const struct kernels *kernels_for(const struct kernel_set *set, bool is_f64)
{
    return is_f64 ? set->f64 : set->f32;
}

/* For rows, attention, pools and depthwise layers. */
const struct kernels *opsi_row_kernels_for(const struct kernel_set *set, bool is_f64);

#endif
