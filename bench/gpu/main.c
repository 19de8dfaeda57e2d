/* The GPU benchmark: libops beside cuBLASLt and a device copy, as CSV. Arguments name sections; none means
 * all. After --quick, libops runs alone. */
#include "config.h"

#include "bench/library.h"
#include "gpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    void (*run)(bool alone);
} sections[] = {{"few-rows", bench_few_rows},
                {"many-rows", bench_many_rows},
                {"variants", bench_variants},
                {"fused", bench_fused},
                {"maps", bench_maps},
                {"no-vendor", bench_without_vendor},
                {"quantised", bench_quantised},
                {"reproducible", bench_reproducible},
                {"host", bench_host}};

enum { SECTIONS = COUNT(sections), READ_CALLS = 4, NOISE_ELEMENTS = 1 << 16 /* a power of two */ };

static void read_half(int64_t number)
{
    read_once(device.stream, device.arena + (size_t)(number % 2) * ARENA_BYTES / 2, ARENA_BYTES / 2);
}

static double read_gigabytes_a_second(void)
{
    const struct array *const noise = array_new(OPS_F32, SHAPE(NOISE_ELEMENTS), DENSE, REALS);
    must(ops_upload(&device.ctx, device.arena, noise->memory, noise->size));
    for (size_t done = noise->size; done < ARENA_BYTES; done *= 2)
        MUST(cudaMemcpyAsync(device.arena + done, device.arena, done, cudaMemcpyDeviceToDevice,
                             device.stream));
    return (double)ARENA_BYTES / 2 / race_graphs(read_half, NULL, READ_CALLS).ours * 1e-3;
}

static bool choose(bool chosen[SECTIONS], const char *name)
{
    for (int i = 0; i < SECTIONS; i++) {
        if (strcmp(name, sections[i].name) == 0)
            return chosen[i] = true;
    }
    fprintf(stderr, "bench/gpu: there is no section '%s'; there are:", name);
    for (int i = 0; i < SECTIONS; i++)
        fprintf(stderr, " %s", sections[i].name);
    fprintf(stderr, "\n");
    return false;
}

int main(int argc, char **argv)
{
    program_name = "bench/gpu";
    const bool alone = argc > 1 && strcmp(argv[1], "--quick") == 0;
    bool chosen[SECTIONS] = {false};
    for (int i = 1 + alone; i < argc; i++)
        if (!choose(chosen, argv[i]))
            return EXIT_FAILURE;

    if (!device_open()) {
        printf("# no GPU figures: %s\n", ops_last_error());
        flush_output();
        return EXIT_SUCCESS;
    }
    printf("# %s\n# read bandwidth %.0f GB/s\n", ops_handle_describe(device.ctx.handle),
           read_gigabytes_a_second());
    if (alone)
        printf("# %s\n", library_file());
    printf("section,type,m,n,k,libops_us,peer_us,speedup,libops_gb_s,path\n");
    for (int i = 0; i < SECTIONS; i++)
        if (chosen[i] || argc == 1 + alone)
            sections[i].run(alone);
    device_close();
    return EXIT_SUCCESS;
}
