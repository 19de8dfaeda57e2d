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

void must(ops_status status)
{
    if (status != OPS_OK)
        give_up(ops_last_error());
}

void *allocate(size_t size)
{
    void *const memory = aligned_alloc(4096, (size + 4095) / 4096 * 4096);
    if (!memory)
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

/* True if the contender has stopped for its next turn. */
static bool await(pid_t process, const char *name)
{
    int status;
    if (waitpid(process, &status, WUNTRACED) == process && WIFSTOPPED(status))
        return true;
    if (!WIFEXITED(status) || (WEXITSTATUS(status) != EXIT_SUCCESS && WEXITSTATUS(status) != UNAVAILABLE))
        fprintf(stderr, "bench: %s failed, and is not timed\n", name);
    return false;
}

static int ascending(const void *first, const void *second)
{
    const double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

void race(const char *label, const void *work, int threads, const struct contender *contenders, int count,
          const char *pattern)
{
    typedef double samples[MOST_CONTENDERS][ROUNDS];
    samples *const times =
        mmap(NULL, sizeof *times, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t process[MOST_CONTENDERS] = {0};
    if (times == MAP_FAILED || count > MOST_CONTENDERS)
        give_up("cannot start a race");
    for (int i = 0; i < count; i++) {
        if (!matches(pattern, contenders[i].name))
            continue;
        const pid_t child = fork();
        if (child == 0)
            compete(&(struct entry){&contenders[i], work, threads}, (*times)[i]);
        process[i] = child > 0 && await(child, contenders[i].name) ? child : 0;
    }
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < count; i++)
            if (process[i] && kill(process[i], SIGCONT) == 0 && !await(process[i], contenders[i].name))
                process[i] = 0;
    for (int i = 0; i < count; i++) {
        qsort((*times)[i], ROUNDS, sizeof(double), ascending);
        if ((*times)[i][0] > 0)
            printf("%s,%d,%s,%.4g\n", label, threads, contenders[i].name, (*times)[i][ROUNDS / 2] * 1e6);
    }
    fflush(stdout);
    munmap(times, sizeof *times);
}
