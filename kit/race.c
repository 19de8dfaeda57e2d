/* Runs a race. Contenders that are not being timed are stopped, so that no library's spinning threads slow
 * another, and they take turns, so that a change in the machine's mood falls on all. */
#include "config.h"

#include "kit/race.h"

#include "kit/clock.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

/* A contender writes its median to this descriptor, which lasts through an exec. */
enum { ROUNDS = 9, UNAVAILABLE = 77, RESULT_FILE = 9 };

struct runner {
    pid_t process; /* 0 unless it is stopped for its next turn */
    int result;    /* the other end of its RESULT_FILE */
};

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

void race_compete(const struct entry *entry)
{
    if (!entry->contender->prepare(entry))
        _exit(UNAVAILABLE);
    double times[ROUNDS];
    int64_t number = 0;
    for (int round = 0; round < ROUNDS; round++) {
        raise(SIGSTOP);
        time_calls(entry->contender, &number, entry->turn_seconds / 4);
        times[round] = time_calls(entry->contender, &number, entry->turn_seconds * 3 / 4);
    }
    const double result = median(times, ROUNDS);
    _exit(write(RESULT_FILE, &result, sizeof result) == sizeof result ? EXIT_SUCCESS : EXIT_FAILURE);
}

static struct runner enter(const struct entry *entry)
{
    int ends[2];
    if (pipe(ends) != 0)
        give_up("cannot make a pipe");
    const pid_t process = start_child();
    if (process == 0) {
#ifdef __linux__
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* or an interrupted race would leave it stopped for ever */
#endif
        dup2(ends[1], RESULT_FILE);
        race_compete(entry);
    }
    close(ends[1]);
    return (struct runner){process, ends[0]};
}

/* Waits until it has stopped for its next turn, or ended. */
static void await(struct runner *runner, const char *name, double *result)
{
    int status = 0;
    const bool known = waitpid(runner->process, &status, WUNTRACED) == runner->process;
    if (known && WIFSTOPPED(status))
        return;
    const int code = known && WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
    const bool timed = code == EXIT_SUCCESS && read(runner->result, result, sizeof *result) == sizeof *result;
    if (!timed && code != UNAVAILABLE) {
        fprintf(stderr, "%s: %s failed, and is not timed\n", program_name, name);
        *result = -1;
    }
    close(runner->result);
    runner->process = 0;
}

void race_run(const struct race *race, double *medians)
{
    struct runner *const runners = allocate((size_t)race->count * sizeof *runners);
    for (int round = 0; round <= ROUNDS; round++) /* the first is for preparing */
        for (int i = 0; i < race->count; i++) {
            const struct contender *const contender = &race->contenders[i];
            if (race->progress)
                race->progress(round * race->count + i, (ROUNDS + 1) * race->count);
            if (round == 0) {
                medians[i] = 0;
                runners[i] =
                    enter(&(struct entry){contender, race->subject, race->threads, race->turn_seconds});
            } else if (runners[i].process) {
                kill(runners[i].process, SIGCONT);
            }
            if (runners[i].process)
                await(&runners[i], contender->name, &medians[i]);
        }
    free(runners);
}
