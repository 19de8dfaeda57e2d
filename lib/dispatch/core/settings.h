/* Contract: an ops_config after validation, with the environment filled in. */
#ifndef OPS_DISPATCH_CORE_SETTINGS_H
#define OPS_DISPATCH_CORE_SETTINGS_H

#include "ops.h"

#include <stdbool.h>

/* This architecture's kernel sets, in rising order. cpu/isa/kernel_set.c has the features that each names. */
enum isa {
    ISA_GENERIC,
#if defined(__x86_64__)
    ISA_AVX2,
    ISA_AVX_VNNI,
    ISA_AVX512,
    ISA_AVX512_VNNI,
    ISA_AVX512_BF16,
    ISA_AMX,
#elif defined(__aarch64__)
    ISA_NEON,
    ISA_NEON_DOT,
    ISA_NEON_I8MM,
    ISA_NEON_BF16,
#elif defined(__arm__)
    ISA_NEON,
#endif
    ISA_COUNT,
    ISA_UNNAMED = ISA_COUNT
};

enum { MAX_THREADS = 1024 };

struct settings {
    ops_device device;
    int device_index;
    ops_vendor vendor;
    int threads; /* 0: as many as this process may use */
    enum isa highest_isa;
    bool trace;
    void *user;
    void *(*alloc)(void *user, size_t size, size_t alignment);
    void (*release)(void *user, void *memory);
    void (*parallel_for)(void *user, size_t count, void (*task)(void *arg, size_t index), void *arg);
};

/* config may be NULL. */
ops_status opsi_settings_read(struct settings *settings, const ops_config *config);

#endif
