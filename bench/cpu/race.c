/* Runs a race. Contenders that are not being timed are stopped, so that no library's spinning threads slow
 * another, and they take turns, so that a change in the machine's mood falls on all. */
#include "config.h"

#include "race.h"

#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

enum { ROUNDS = 9, UNAVAILABLE = 77 };
static const double warming_seconds = 0.01, timing_seconds = 0.03;

double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void give_up(const char *reason)
{
    fprintf(stderr, "bench: %s\n", reason);
    _exit(EXIT_FAILURE);
}

void *allocate(size_t size)
{
    void *const memory = aligned_alloc(4096, (size + 4095) / 4096 * 4096);
    if (!memory)
        give_up("out of memory");
    return memory;
}

void *allocate_shared(size_t size)
{
    void *const memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        give_up("out of memory");
    return memory;
}

bool matches(const char *pattern, const char *text)
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        give_up("a pattern is no regular expression");
    const bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

static pid_t start_child(void)
{
    /* A parent may have left SIGCHLD ignored, and the children's statuses would then be thrown away. */
    signal(SIGCHLD, SIG_DFL);
    fflush(stdout);
    const pid_t child = fork();
    if (child < 0)
        give_up("cannot start a process");
    return child;
}

bool run_in_child(void (*task)(void *argument), void *argument)
{
    const pid_t child = start_child();
    if (child == 0) {
        task(argument);
        _exit(EXIT_SUCCESS);
    }
    int status;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SUCCESS;
}

void flush_output(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        give_up("cannot write to standard output");
}

/* The clock is read ever less often, so that it does not weigh on tiny calls. */
static double time_calls(const struct contender *contender, int64_t *number, double duration)
{
    const int64_t first = *number;
    const double start = seconds();
    double elapsed;
    do {
        for (int64_t left = 1 + (*number - first) / 8; left > 0; left--)
            contender->call((*number)++);
        elapsed = seconds() - start;
    } while (elapsed < duration);
    return elapsed / (double)(*number - first);
}

static void compete(const struct entry *entry, double times[ROUNDS])
{
#ifdef __linux__
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* or an interrupted race would leave it stopped for ever */
#endif
    if (!entry->contender->prepare(entry))
        _exit(UNAVAILABLE);
    int64_t number = 0;
    for (int round = 0; round < ROUNDS; round++) {
        raise(SIGSTOP);
        time_calls(entry->contender, &number, warming_seconds);
        times[round] = time_calls(entry->contender, &number, timing_seconds);
    }
    _exit(EXIT_SUCCESS);
}

/* Returns the process if it has stopped for its next turn, and 0 if it has ended. */
static pid_t await(pid_t process, const char *name, double *median)
{
    int status = 0;
    const bool known = waitpid(process, &status, WUNTRACED) == process;
    if (known && WIFSTOPPED(status))
        return process;
    if (!known || !WIFEXITED(status) ||
        (WEXITSTATUS(status) != EXIT_SUCCESS && WEXITSTATUS(status) != UNAVAILABLE)) {
        fprintf(stderr, "bench: %s failed, and is not timed\n", name);
        *median = -1;
    }
    return 0;
}

static int ascending(const void *first, const void *second)
{
    const double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

void race_run(const struct race *race, double *medians)
{
    double(*const times)[ROUNDS] = allocate_shared(sizeof(double[MOST_CONTENDERS][ROUNDS]));
    pid_t process[MOST_CONTENDERS] = {0};
    if (race->count > MOST_CONTENDERS)
        give_up("too many contenders");
    for (int round = 0; round <= ROUNDS; round++) /* the first is for preparing */
        for (int i = 0; i < race->count; i++) {
            const struct contender *const contender = &race->contenders[i];
            if (race->progress)
                race->progress(round * race->count + i, (ROUNDS + 1) * race->count);
            if (round == 0)
                medians[i] = 0;
            if (round == 0 && matches(race->pattern, contender->name) && (process[i] = start_child()) == 0)
                compete(&(struct entry){contender, race->work, race->threads}, times[i]);
            if (round > 0 && process[i])
                kill(process[i], SIGCONT);
            if (process[i])
                process[i] = await(process[i], contender->name, &medians[i]);
        }
    for (int i = 0; i < race->count; i++) {
        qsort(times[i], ROUNDS, sizeof(double), ascending);
        if (medians[i] == 0)
            medians[i] = times[i][ROUNDS / 2];
    }
    munmap(times, sizeof(double[MOST_CONTENDERS][ROUNDS]));
}

bool race(const char *label, const void *work, int threads, const struct contender *contenders, int count,
          const char *pattern)
{
    double medians[MOST_CONTENDERS];
    race_run(&(struct race){work, threads, contenders, count, pattern, NULL}, medians);
    bool none_failed = true;
    for (int i = 0; i < count; i++) {
        if (medians[i] > 0)
            printf("%s,%d,%s,%.4g\n", label, threads, contenders[i].name, medians[i] * 1e6);
        none_failed &= medians[i] >= 0;
    }
    flush_output();
    return none_failed;
}
