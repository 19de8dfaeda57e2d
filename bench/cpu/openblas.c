/* OpenBLAS in a product race: the bias is copied into y, then gemm adds to it, or gemv for a single row. */
#include "config.h"

#include "cpu.h"
#include "kit/families/product.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROW_MAJOR = 101, AS_STORED = 111, FLIPPED = 112 };

static bool by_k;
static size_t row_bytes;
static void (*sgemm)(int, int, int, int, int, int, float, void *, int, void *, int, float, void *, int);
static void (*dgemm)(int, int, int, int, int, int, double, void *, int, void *, int, double, void *, int);
static void (*sgemv)(int, int, int, int, float, void *, int, void *, int, float, void *, int);
static void (*dgemv)(int, int, int, int, double, void *, int, void *, int, double, void *, int);

static void *open_library(void)
{
    return dlopen("libopenblas.so.0", RTLD_NOW);
}

bool openblas_prepare(const struct entry *entry)
{
    char threads[16];
    snprintf(threads, sizeof threads, "%d", entry->threads);
    setenv("OPENBLAS_NUM_THREADS", threads, 1);
    unsetenv("OPENBLAS_L2_SIZE");
    unsetenv("OPENBLAS_CORETYPE");
    if (column_of(entry)->options & AVX2)
        setenv("OPENBLAS_CORETYPE", "Haswell", 1);
    void *const library = open_library();
    if (!library)
        return false;
    *(void **)&sgemm = dlsym(library, "cblas_sgemm");
    *(void **)&dgemm = dlsym(library, "cblas_dgemm");
    *(void **)&sgemv = dlsym(library, "cblas_sgemv");
    *(void **)&dgemv = dlsym(library, "cblas_dgemv");
    if (!operands_make(column_of(entry)->work, NULL))
        return false;
    by_k = column_of(entry)->options & BY_K;
    row_bytes = (size_t)bytes_in(trial.operands.in[BIAS]);
    return operands_check(entry);
}

void openblas_call(int64_t number)
{
    const struct operands *const o = trial_operands(&trial, number);
    const int m = (int)o->out.shape[0], n = (int)o->out.shape[1], k = (int)o->in[0].shape[1],
              pitch = by_k ? n : k;
    void *const x = o->in[0].data, *const w = o->in[WEIGHTS].data, *const y = o->out.data;
    for (size_t row = 0; row < (size_t)m; row++)
        memcpy((char *)y + row * row_bytes, o->in[BIAS].data, row_bytes);
    if (m == 1 && o->out.dtype == OPS_F32)
        sgemv(ROW_MAJOR, by_k ? FLIPPED : AS_STORED, by_k ? k : n, pitch, 1, w, pitch, x, 1, 1, y, 1);
    else if (m == 1)
        dgemv(ROW_MAJOR, by_k ? FLIPPED : AS_STORED, by_k ? k : n, pitch, 1, w, pitch, x, 1, 1, y, 1);
    else if (o->out.dtype == OPS_F32)
        sgemm(ROW_MAJOR, AS_STORED, by_k ? AS_STORED : FLIPPED, m, n, k, 1, x, k, w, pitch, 1, y, n);
    else
        dgemm(ROW_MAJOR, AS_STORED, by_k ? AS_STORED : FLIPPED, m, n, k, 1, x, k, w, pitch, 1, y, n);
}

void openblas_describe(void)
{
    unsetenv("OPENBLAS_CORETYPE");
    void *const library = open_library();
    char *(*config)(void) = NULL; /* it names the kernels that were picked */
    if (library)
        *(void **)&config = dlsym(library, "openblas_get_config");
    printf("# %s\n", config ? config() : "no OpenBLAS");
}
