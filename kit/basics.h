/* What all of the kit needs: giving up, memory, and seeded random numbers. */
#ifndef OPS_KIT_BASICS_H
#define OPS_KIT_BASICS_H

#include <ops.h>

#include <stdbool.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof(array)[0]))

/* Prints the program's name and the reason, and ends the process. */
_Noreturn void give_up(const char *reason);
extern const char *program_name;

/* Calls the hook, if there is one, and then gives up. */
_Noreturn void call_failed(ops_status status);
extern void (*failure_hook)(ops_status status);

/* For a call that nothing can do without. */
static inline void must(ops_status status)
{
    if (status != OPS_OK)
        call_failed(status);
}

/* Gives up if any output was lost. */
void flush_output(void);
ops_expr expression(const char *text);

/* Aligned to a page, for free to release. */
enum { PAGE_BYTES = 4096 };
void *allocate(size_t size);

/* These last until arrays_release. */
void *temporary(size_t size); /* zeroed */
double *filled(int64_t count, double value);
char *temporary_on(ops_handle *device, size_t size);
/* Memory that ends at a guard page, or starts at one. */
char *guarded(size_t size, bool at_start);
void arrays_release(void);

/* Ranges include both ends. */
void random_restart(uint64_t seed);
uint64_t random_bits(void);
int64_t random_in(int64_t low, int64_t high);
double random_real(void); /* -1 to 1 */
/* The numbers below a count, in a random order. They are temporary. */
int64_t *shuffled(int64_t count);
#define RANDOM_OF(array) ((array)[random_in(0, COUNT(array) - 1)])

static inline int64_t round_up(int64_t size, int64_t step)
{
    return (size + step - 1) / step * step;
}

#endif
