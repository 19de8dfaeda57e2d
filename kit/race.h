/* A race: several contenders do the same work in turn, each in a process of its own. */
#ifndef OPS_KIT_RACE_H
#define OPS_KIT_RACE_H

#include "kit/basics.h"

/* Long enough for several calls of a large layer. The first quarter only warms up. */
#define TURN_SECONDS 0.04

struct entry {
    const struct contender *contender;
    const void *subject; /* the race's */
    int threads;
    double turn_seconds;
};

struct contender {
    const char *name;
    /* Sets up, and checks a result. False if it cannot run here. */
    bool (*prepare)(const struct entry *entry);
    void (*call)(int64_t number);
    int number; /* tells it from others that have the same functions */
};

struct race {
    const void *subject;
    int threads;
    double turn_seconds;
    const struct contender *contenders;
    int count;
    void (*progress)(int done, int total); /* may be NULL */
};

/* Gives each contender the median seconds of a call: 0 if it took no part, and -1 if it failed. */
void race_run(const struct race *race, double *medians);

/* What a contender's process does. If `prepare` starts another program in its place, that one calls this. */
_Noreturn void race_compete(const struct entry *entry);

/* Keeps a library's threads, and CUDA, out of the process that contenders are forked from. False if the task
 * ended its process with a failure. */
bool run_in_child(void (*task)(void *argument), void *argument);

#endif
