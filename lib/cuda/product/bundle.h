/* Bundles of products of few rows. */
#ifndef OPS_CUDA_PRODUCT_BUNDLE_H
#define OPS_CUDA_PRODUCT_BUNDLE_H

#include "dispatch/core/backend.h"

extern const struct bundler opsi_cuda_bundler;

#endif
