/* The shapes of the layers that the benchmarks time. */
#ifndef OPS_KIT_LAYERS_H
#define OPS_KIT_LAYERS_H

#include <stdbool.h>
#include <stdint.h>

/* y[m, n] = x[m, k] W[n, k]'. Each list ends with a row of zeros. */
struct layer {
    int64_t m, n, k;
    bool cold;
};

/* Small enough for one core. */
static const struct layer cpu_layers[] = {
    {1, 64, 64, false},
    {16, 16, 16, false},
    {1, 576, 576, false},
    {1, 1536, 576, true},
    {1, 4096, 4096, true},
    {4, 4096, 4096, true},
    {16, 4096, 4096, true},
    {16, 1536, 384, false},
    {128, 1536, 384, false},
    {128, 3072, 768, true},
    {1024, 1024, 1024, false},
    /* No multiple of any tile */
    {1, 1001, 1333, true},
    {7, 1531, 769, true},
    {49, 1001, 515, false},
    {197, 771, 771, false},
    {0},
};

/* The weights of language models, for any number of rows. */
#define COLD_WEIGHTS(n, k) \
    {                      \
        0, n, k, true      \
    }
static const struct layer model_layers[] = {COLD_WEIGHTS(576, 576),
                                            COLD_WEIGHTS(1536, 576),
                                            COLD_WEIGHTS(3072, 768),
                                            COLD_WEIGHTS(768, 3072),
                                            COLD_WEIGHTS(2048, 2048),
                                            COLD_WEIGHTS(8192, 2048),
                                            COLD_WEIGHTS(4096, 4096),
                                            COLD_WEIGHTS(14336, 4096),
                                            COLD_WEIGHTS(4096, 14336),
                                            COLD_WEIGHTS(50257, 768),
                                            {0}};

/* Ragged, deep and narrow ones. */
static const struct layer other_layers[] = {COLD_WEIGHTS(1000, 1000),
                                            COLD_WEIGHTS(5120, 1280),
                                            COLD_WEIGHTS(1024, 8192),
                                            COLD_WEIGHTS(11008, 4096),
                                            COLD_WEIGHTS(3001, 1027),
                                            COLD_WEIGHTS(256, 16384),
                                            {0}};

#endif
