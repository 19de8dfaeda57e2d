/* OpenBLAS in a product race: the bias is copied into y, then gemm adds to it, or gemv for a single row. */
#include "config.h"

#include "layer.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROW_MAJOR = 101, AS_STORED = 111, TRANSPOSED = 112 };

static struct operands o;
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
    if (entry->contender->options & AVX2)
        setenv("OPENBLAS_CORETYPE", "Haswell", 1);
    void *const library = open_library();
    if (!library)
        return false;
    *(void **)&sgemm = dlsym(library, "cblas_sgemm");
    *(void **)&dgemm = dlsym(library, "cblas_dgemm");
    *(void **)&sgemv = dlsym(library, "cblas_sgemv");
    *(void **)&dgemv = dlsym(library, "cblas_dgemv");
    operands_make(&o, entry);
    operands_replicate(&o, entry, o.weights.data, tensor_bytes(o.weights));
    by_k = entry->contender->options & BY_K;
    row_bytes = tensor_bytes(o.bias);
    return operands_check(&o, entry);
}

void openblas_call(int64_t number)
{
    const int m = (int)o.m, n = (int)o.n, k = (int)o.k, pitch = by_k ? n : k;
    void *const w = weights_for(&o, number);
    for (size_t row = 0; row < (size_t)m; row++)
        memcpy((char *)o.y.data + row * row_bytes, o.bias.data, row_bytes);
    if (m == 1 && o.y.dtype == OPS_F32)
        sgemv(ROW_MAJOR, by_k ? TRANSPOSED : AS_STORED, by_k ? k : n, pitch, 1, w, pitch, o.x.data, 1, 1,
              o.y.data, 1);
    else if (m == 1)
        dgemv(ROW_MAJOR, by_k ? TRANSPOSED : AS_STORED, by_k ? k : n, pitch, 1, w, pitch, o.x.data, 1, 1,
              o.y.data, 1);
    else if (o.y.dtype == OPS_F32)
        sgemm(ROW_MAJOR, AS_STORED, by_k ? AS_STORED : TRANSPOSED, m, n, k, 1, o.x.data, k, w, pitch, 1,
              o.y.data, n);
    else
        dgemm(ROW_MAJOR, AS_STORED, by_k ? AS_STORED : TRANSPOSED, m, n, k, 1, o.x.data, k, w, pitch, 1,
              o.y.data, n);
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
