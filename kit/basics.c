/* Giving up, memory, and seeded random numbers. */
#include "config.h"

#include "kit/basics.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

const char *program_name = "test";
void (*failure_hook)(ops_status status);

/* Not by exit, since a forked contender must not run its parent's handlers. */
void give_up(const char *reason)
{
    fflush(stdout);
    fprintf(stderr, "%s: %s\n", program_name, reason);
    _exit(EXIT_FAILURE);
}

void call_failed(ops_status status)
{
    if (failure_hook)
        failure_hook(status);
    give_up(ops_last_error());
}

void flush_output(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        give_up("cannot write to standard output");
}

ops_expr expression(const char *text)
{
    ops_expr expr;
    must(ops_expr_parse(&expr, text));
    return expr;
}

void *allocate(size_t size)
{
    void *const memory = aligned_alloc(PAGE_BYTES, (size_t)round_up((int64_t)size, PAGE_BYTES));
    if (!memory)
        give_up("out of memory");
    return memory;
}

static struct allocation {
    struct allocation *next;
    void *memory;
    size_t mapped;
    ops_handle *device;
} * allocations;

static void *remember(struct allocation allocation)
{
    struct allocation *const node = malloc(sizeof *node);
    if (!node || !allocation.memory || allocation.memory == MAP_FAILED)
        give_up("out of memory");
    allocation.next = allocations;
    *node = allocation;
    allocations = node;
    return node->memory;
}

void *temporary(size_t size)
{
    return remember((struct allocation){.memory = calloc(size + 1, 1)});
}

double *filled(int64_t count, double value)
{
    double *const values = temporary((size_t)count * sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = value;
    return values;
}

char *temporary_on(ops_handle *device, size_t size)
{
    void *memory;
    must(ops_alloc(device, &memory, size));
    return remember((struct allocation){.memory = memory, .device = device});
}

char *guarded(size_t size, bool at_start)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), inner = (size + page - 1) / page * page;
    char *const mapping = remember((struct allocation){
        .memory = mmap(NULL, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
        .mapped = inner + 2 * page});
    if (inner > 0 && mprotect(mapping + page, inner, PROT_READ | PROT_WRITE) != 0)
        give_up("out of memory");
    return mapping + page + (at_start ? 0 : inner - size);
}

void arrays_release(void)
{
    while (allocations) {
        struct allocation *const node = allocations;
        if (node->device)
            ops_free(node->device, node->memory);
        else if (node->mapped)
            munmap(node->memory, node->mapped);
        else
            free(node->memory);
        allocations = node->next;
        free(node);
    }
}

static uint64_t random_state;

void random_restart(uint64_t seed)
{
    random_state = seed;
}

/* SplitMix64 */
uint64_t random_bits(void)
{
    uint64_t x = random_state += UINT64_C(0x9E3779B97F4A7C15);
    x = (x ^ x >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    x = (x ^ x >> 27) * UINT64_C(0x94D049BB133111EB);
    return x ^ x >> 31;
}

int64_t random_in(int64_t low, int64_t high)
{
    return low + (int64_t)(random_bits() % (uint64_t)(high - low + 1));
}

double random_real(void)
{
    return (double)(random_bits() >> 11) * 0x1p-52 - 1;
}

int64_t *shuffled(int64_t count)
{
    int64_t *const numbers = temporary((size_t)count * sizeof *numbers);
    for (int64_t i = 0; i < count; i++) {
        const int64_t other = random_in(0, i);
        numbers[i] = numbers[other];
        numbers[other] = i;
    }
    return numbers;
}
