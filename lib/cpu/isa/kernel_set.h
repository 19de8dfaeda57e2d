/* The kernels that suit this processor. */
#ifndef OPS_CPU_ISA_KERNEL_SET_H
#define OPS_CPU_ISA_KERNEL_SET_H

#include "cpu/product/kernels/contract.h"
#include "dispatch/core/settings.h"

struct kernel_set {
    enum isa isa;
    const struct paths {
        const char *name, *map, *tile, *dot;
    } * paths;
    struct kernels f32, f64;
};

void opsi_kernel_set_pick(struct kernel_set *set, enum isa highest);

#endif
