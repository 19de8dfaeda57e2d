/* opstool bench: runs a race for each shape, and prints how it went. */
#include "config.h"

#include "commands.h"
#include "contenders.h"
#include "hearing.h"
#include "os/processors.h"
#include "request.h"
#include "suite.h"
#include "usage.h"

#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

struct machine {
    ops_status status;
    ops_device device;
    int threads;
    char description[1024]; /* or the error */
};

struct results {
    char shape[128];
    struct contender contenders[ROLES];
    double seconds[ROLES], floor;
    int count;
};

/* Zeroed, and seen by this process and its children alike. */
static void *allocate_shared(size_t size)
{
    void *const memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        quit(EXIT_FAILURE, "out of memory");
    return memory;
}

static void describe_machine(void *shared)
{
    struct machine *const machine = shared;
    ops_handle *handle;
    machine->status = ops_handle_create(&handle, NULL);
    machine->device = ops_handle_device(handle);
    snprintf(machine->description, sizeof machine->description, "%s",
             handle ? ops_handle_describe(handle) : ops_last_error());
}

static struct machine find_machine(void)
{
    struct machine *const shared = allocate_shared(sizeof *shared);
    if (!run_in_child(describe_machine, shared))
        quit(EXIT_FAILURE, "a process to make a handle in failed");
    struct machine machine = *shared;
    munmap(shared, sizeof *shared);
    if (machine.status != OPS_OK)
        quit(exit_status_for(machine.status), "%s", machine.description);
    if (machine.device == OPS_DEVICE_REFERENCE)
        quit(EXIT_USAGE, "the reference backend is for judging results; time cpu or cuda");
    const char *const given = getenv("OPS_THREADS"); /* which the handle has found valid */
    machine.threads = given ? (int)strtol(given, NULL, 10) : 0;
    machine.threads = machine.threads > 0 ? machine.threads : opsi_processor_count();
    return machine;
}

/* All contenders are alive at once, each with its own copy of the operands. */
static void check_room(const struct work *work, const struct machine *machine, const char *shape)
{
    const double each = work_bytes(work) + (work->cold ? COLD_BYTES : 0);
    const int copies = work->op->takes & (TAKES_WEIGHTS | TAKES_FILTERS) ? ROLES - 1 : 2;
    const double needed = 2 * work_bytes(work) + (machine->device == OPS_DEVICE_CUDA ? 0 : copies * each);
    const double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    if (needed > fmin(memory, (double)PTRDIFF_MAX))
        quit(EXIT_USAGE, "timing %s needs %.3g GB of memory, and this machine has %.3g", shape, needed / 1e9,
             memory / 1e9);
}

static void show_progress(int done, int total)
{
    fprintf(stderr, "\rtiming: %d%%", 100 * done / total);
}

static void run_heat(struct results *results, const struct heat *heat, int threads)
{
    const bool watched = isatty(STDERR_FILENO);
    results->count = enter_contenders(heat, results->contenders);
    race_run(&(struct race){heat, threads, TURN_SECONDS, results->contenders, results->count,
                            watched ? show_progress : NULL},
             results->seconds);
    if (watched)
        fprintf(stderr, "\r%12s\r", "");
    results->floor = 0;
    for (int i = 0; i < results->count; i++) {
        const enum role role = results->contenders[i].number;
        if (results->seconds[i] > 0)
            results->seconds[i] /= heat->notes[role].calls;
        if (role >= MEMORY)
            results->floor = fmax(results->floor, results->seconds[i]);
    }
}

static void print_table(const struct work *work, const struct results *results, const struct note *notes)
{
    printf("\n%s %s, ", work->op->name, results->shape);
    if (work->sliding.stride[0] > 1)
        printf("stride %lld, ", (long long)work->sliding.stride[0]);
    if (work->group_size)
        printf("groups of %lld, ", (long long)work->group_size);
    printf("%s%s%s%s%s%s%s%s%s%s\n", dtype_name(work->type), work->weight_type != work->type ? " on " : "",
           work->weight_type != work->type ? dtype_name(work->weight_type) : "",
           work->op->takes & TAKES_WEIGHTS && !(work->flags & OPS_TRANS_B) ? ", weights [K,N]" : "",
           work->flags & OPS_CAUSAL ? ", causal" : "", work->flags & OPS_INTERLEAVED ? ", interleaved" : "",
           work->channels_first ? ", channels first" : "", work->cold ? ", cold" : "",
           work->flags & OPS_FAST_MATH ? ", fast math" : "",
           work->flags & OPS_REPRODUCIBLE ? ", reproducible" : "");
    printf("%-18s %10s %9s %8s %8s  %s\n", "", "us", "GFLOP/s", "GB/s", "of floor", "what ran");
    for (int i = 0; i < results->count; i++) {
        const enum role role = results->contenders[i].number;
        const double time = results->seconds[i];
        char flops[32] = "", bytes[32] = "", share[32] = "";
        if (work_multiply_adds(work) > 0 && role != MEMORY)
            snprintf(flops, sizeof flops, "%.1f", 2e-9 * work_multiply_adds(work) / time);
        if (role != ARITHMETIC)
            snprintf(bytes, sizeof bytes, "%.1f", 1e-9 * work_bytes(work) / time);
        if (role < MEMORY)
            snprintf(share, sizeof share, "%.0f%%", 100 * results->floor / time);
        if (time > 0)
            printf("%-18s %10.3f %9s %8s %8s  %s\n", results->contenders[i].name, time * 1e6, flops, bytes,
                   share, notes[role].text);
        else
            printf("%-18s %10s %27s  %s\n", results->contenders[i].name, "-", "",
                   time < 0 ? "failed" : notes[role].text);
    }
}

static void print_csv(const struct work *work, const struct results *results, const struct note *notes)
{
    for (int i = 0; i < results->count; i++) {
        const enum role role = results->contenders[i].number;
        if (results->seconds[i] > 0)
            printf("%s,%s,%s,%s,%s,%.3f,%s\n", work->op->name, results->shape, dtype_name(work->type),
                   stored_inputs(work->op) > 0 ? dtype_name(work->weight_type) : "",
                   results->contenders[i].name, results->seconds[i] * 1e6,
                   role < MEMORY ? notes[role].text : "");
    }
}

/* In Markdown. The first contender is libops. */
static void print_suite_row(const char *name, const struct work *work, const struct results *results,
                            const struct note *notes)
{
    const double time = results->seconds[0];
    /* Where the arithmetic has no floor, memory's says little of a layer that computes far more than it
     * reads. */
    const bool has_floor = results->contenders[results->count - 1].number == ARITHMETIC ||
                           work_multiply_adds(work) < 4 * work_bytes(work);
    char flops[32] = "", share[32] = "";
    if (time <= 0) {
        printf("| %-17s | %-18s | failed | | | | |\n", name, results->shape);
        return;
    }
    if (work_multiply_adds(work) > 0)
        snprintf(flops, sizeof flops, "%.1f", 2e-9 * work_multiply_adds(work) / time);
    if (has_floor)
        snprintf(share, sizeof share, "%.0f%%", 100 * results->floor / time);
    printf("| %-17s | %-18s | %9.1f | %7s | %6.1f | %8s | %s |\n", name, results->shape, time * 1e6, flops,
           1e-9 * work_bytes(work) / time, share, notes[results->contenders[0].number].text);
    fflush(stdout);
}

/* A layer of the suite has a name. */
static bool time_shape(const struct request *request, const struct machine *machine, const char *name)
{
    const struct work *const work = &request->work;
    struct results results = {.shape = ""};
    for (int axis = 0, used = 0; axis < work->shape.rank; axis++)
        used += snprintf(results.shape + used, sizeof results.shape - (size_t)used, "%s%lld", used ? "x" : "",
                         (long long)work->shape.size[axis]);
    struct trial trial;
    const ops_status status = trial_plan(&trial, *work);
    if (status == OPS_ERR_UNSUPPORTED && name) {
        printf("| %-17s | %-18s | | | | | %s |\n", name, results.shape, ops_last_error());
        return true;
    }
    if (status != OPS_OK)
        quit(exit_status_for(status), "%s", ops_last_error());
    trial.excuse = work->expression ? rounding_explains : NULL;
    const struct heat heat = {&trial, machine->device, allocate_shared(sizeof(struct note[ROLES])),
                              request->suite};
    run_heat(&results, &heat, machine->threads);
    if (name)
        print_suite_row(name, work, &results, heat.notes);
    else
        (request->csv ? print_csv : print_table)(work, &results, heat.notes);
    arrays_release();
    munmap(heat.notes, sizeof(struct note[ROLES]));
    for (int i = 0; i < results.count; i++)
        if (results.seconds[i] < 0)
            return false;
    return true;
}

static bool time_suite(struct request *request, const struct machine *machine)
{
    struct utsname system;
    uname(&system);
    printf("%s %s, %s\n\n| %-17s | %-18s | %9s | GFLOP/s |   GB/s | Of floor | What ran "
           "|\n|---|---|--:|--:|--:|--:|---|\n",
           system.sysname, system.release, system.machine, "Layer", "Shape", "us");
    bool all_right = true;
    const char *name;
    for (int i = 0; (name = suite_layer(&request->work, i)); i++)
        all_right &= time_shape(request, machine, name);
    return all_right;
}

int bench_command(int argc, char **argv)
{
    program_name = "bench";
    struct request request;
    read_request(&request, argc, argv);
    unsetenv("OPS_VENDOR"); /* each contender has its own */
    const struct machine machine = find_machine();
    /* All shapes are read first, so that a slip in the last does not cost the time of the others. */
    for (int i = optind; i < argc; i++) {
        read_shape(&request.work, argv[i]);
        check_room(&request.work, &machine, argv[i]);
    }

    if (request.csv)
        printf("operator,shape,type,weights,contender,microseconds,path\n");
    else
        printf("libops %s on %s\n", ops_version(), machine.description);
    open_oracle(1);
    bool all_right = !request.suite || time_suite(&request, &machine);
    for (int i = optind; i < argc; i++) {
        read_shape(&request.work, argv[i]);
        all_right &= time_shape(&request, &machine, NULL);
    }
    ops_close(&oracle);
    return all_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
