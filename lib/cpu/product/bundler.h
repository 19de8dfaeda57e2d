/* The CPU's bundler. */
#ifndef OPS_CPU_PRODUCT_BUNDLER_H
#define OPS_CPU_PRODUCT_BUNDLER_H

#include "dispatch/core/backend.h"

extern const struct bundler opsi_cpu_bundler;

#endif
