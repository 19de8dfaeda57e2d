/* Runs tests, on every target that this machine has, and reports them as TAP. */
#include "config.h"

#include "kit/tap.h"

#include "dispatch/core/problem.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct state {
    ops_context opened;
    char absence[256]; /* why it cannot run here */
    bool required;
    int failures;
} states[MOST_TARGETS];

static const struct target *current;
static int tests, failed_tests, failures;
static const char *skipped;
static bool absences_by_test;
static int too_large, small_enough;
static char case_text[1024];
static uint64_t seed, cases;
static _Thread_local jmp_buf *end_of_test;

static void skip_if_left_out(ops_status status)
{
    static char refusal[256];
    const char *const error = ops_last_error();
    const bool left_out = (strstr(error, "--with-block-types") && LEFT_OUT_TYPES != 0) ||
                          (strstr(error, "--with-operators") && LEFT_OUT_FAMILIES != 0);
    if (status != OPS_ERR_UNSUPPORTED || !left_out || !end_of_test)
        return;
    snprintf(refusal, sizeof refusal, "%s", error);
    skipped = refusal;
    longjmp(*end_of_test, 1);
}

static void bail_out(ops_status status)
{
    skip_if_left_out(status);
    printf("Bail out! %s (%s)\n", ops_last_error(), case_text);
    exit(EXIT_FAILURE);
}

static bool is_selected(const struct target *target)
{
    const char *const wanted = getenv("OPS_TEST_TARGET");
    return !wanted || strstr(target->name, wanted);
}

static bool is_required(const struct target *target)
{
    const char *const cuda = getenv("OPS_TEST_REQUIRE_CUDA");
    if (target->config.device == OPS_DEVICE_CUDA)
        return cuda && strcmp(cuda, "1") == 0;
    return target->config.vendor != OPS_VENDOR_ALWAYS;
}

static void try_target(struct target *target, struct state *state)
{
    const char *const absence = open_target(target, &state->opened);
    snprintf(state->absence, sizeof state->absence, "%s", absence ? absence : "");
    state->required = !state->opened.handle && is_required(target);
}

const struct target *next_target(const struct target *previous)
{
    for (current = previous ? previous + 1 : known_targets; current < known_targets + known_target_count;
         current++)
        if (current->ctx.handle)
            return current;
    return current = NULL;
}

static void report(const char *name, const char *target, bool failed, const char *skip)
{
    failed_tests += failed;
    printf("%s %d - ", failed ? "not ok" : "ok", ++tests);
    for (; *name; name++)
        putchar(*name == '_' ? ' ' : *name);
    if (target)
        printf(" [%s]", target);
    if (skip)
        printf(failed ? ": %s" : " # SKIP %s", skip);
    putchar('\n');
}

/* The first target that stands for a word of OPS_TEST_REQUIRE, or their count. */
static int target_named(const char *word)
{
    int i = 0;
    for (; i < known_target_count; i++) {
        const ops_config *const config = &known_targets[i].config;
        const char *const name = config->device == OPS_DEVICE_CUDA     ? "cuda"
                                 : config->vendor == OPS_VENDOR_ALWAYS ? "openblas"
                                                                       : config->isa;
        if (name && strcmp(name, word) == 0)
            break;
    }
    return i;
}

/* Whether or not they are selected: the other targets run on the best kernel set that is found. */
static void check_requirements(void)
{
    const char *const given = getenv("OPS_TEST_REQUIRE");
    char list[256], name[64];
    snprintf(list, sizeof list, "%s", given ? given : "");
    for (const char *word = strtok(list, ", "); word; word = strtok(NULL, ", ")) {
        struct state state = {.absence = "no target has this name"};
        const int i = target_named(word);
        if (i < known_target_count) {
            struct target target = known_targets[i];
            try_target(&target, &state);
            ops_close(&state.opened);
        }
        snprintf(name, sizeof name, "%s is required", word);
        if (state.absence[0])
            report(name, NULL, true, state.absence);
    }
}

static void open_targets(void)
{
    static bool opened;
    if (opened)
        return;
    opened = true;
    check_requirements();
    for (int i = 0; i < known_target_count; i++)
        if (is_selected(&known_targets[i]))
            try_target(&known_targets[i], &states[i]);
}

static void run_to_its_end(void (*test)(void))
{
    static jmp_buf end;
    end_of_test = &end;
    if (setjmp(end) == 0)
        test();
    end_of_test = NULL;
}

void run_test(const char *name, void (*test)(void), bool on_targets)
{
    if (!oracle.handle) {
        const char *const given = getenv("OPS_TEST_SEED");
        seed = given ? strtoull(given, NULL, 10) : 1;
        setvbuf(stdout, NULL, _IOLBF, 0);
        failure_hook = bail_out;
        open_oracle(0);
    }
    if (on_targets)
        open_targets();
    for (int i = 0; i < known_target_count; i++)
        states[i].failures = 0;
    const bool can_run = !on_targets || next_target(NULL);
    current = NULL;
    random_restart(seed);
    cases = 0;
    failures = too_large = small_enough = 0;
    skipped = NULL;
    case_text[0] = '\0';
    if (can_run)
        run_to_its_end(test);
    current = NULL;
    arrays_release();
    if (too_large > 0 && small_enough == 0)
        skipped = "its products are larger than OPS_TEST_LARGEST";

    if (!on_targets)
        report(name, NULL, failures > 0, skipped);
    for (int i = 0; on_targets && i < known_target_count; i++) {
        const struct state *const state = &states[i];
        if (known_targets[i].ctx.handle)
            report(name, known_targets[i].name, failures + state->failures > 0, skipped);
        else if (state->absence[0] && (state->required || absences_by_test))
            report(name, known_targets[i].name, state->required, state->absence);
    }
}

void report_absences_by_test(void)
{
    absences_by_test = true;
}

static void report_absences(void)
{
    int absent = 0;
    for (int i = 0; i < known_target_count; i++)
        if (states[i].absence[0] && !states[i].required) {
            printf("# [%s] %s\n", known_targets[i].name, states[i].absence);
            absent++;
        }
    if (absent > 0)
        report("every test on the targets above", NULL, false, "this machine or build lacks them");
}

int finish_tests(void)
{
    if (!absences_by_test)
        report_absences();
    for (int i = 0; i < known_target_count; i++)
        ops_close(&states[i].opened);
    ops_close(&oracle);
    printf("1..%d\n", tests);
    return failed_tests > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

void describe_case(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(case_text, sizeof case_text, format, arguments);
    va_end(arguments);
}

void skip_test(const char *reason)
{
    skipped = reason;
}

bool fail_at(const char *file, int line, const char *format, ...)
{
    enum { MOST_PRINTED = 4 };
    if (++*(current ? &states[current - known_targets].failures : &failures) > MOST_PRINTED)
        return false;
    printf("# %s:%d: ", file, line);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    printf("\n#   seed %llu, target %s, case: %s\n", (unsigned long long)seed,
           current ? current->name : "none", case_text);
    return false;
}

bool check_ok(const char *file, int line, ops_status got)
{
    skip_if_left_out(got);
    return got == OPS_OK || fail_at(file, line, "%s", ops_last_error());
}

bool check_error(const char *file, int line, ops_status got, ops_status wanted, const char *text)
{
    if (got == wanted && strstr(ops_last_error(), text))
        return true;
    skip_if_left_out(got);
    return fail_at(file, line, "wanted status %d with \"%s\", got %d with \"%s\"", wanted, text, got,
                   got == OPS_OK ? "" : ops_last_error());
}

/* Scattered, since every Nth would follow the loop that makes the cases. */
bool sampled(void)
{
    const char *const given = getenv("OPS_TEST_SAMPLE");
    const uint64_t share = given ? strtoull(given, NULL, 10) : 1;
    return share <= 1 || (cases++ * UINT64_C(0x9E3779B97F4A7C15) >> 32) * share >> 32 == 0;
}

bool affordable(int64_t multiply_adds)
{
    const char *const given = getenv("OPS_TEST_LARGEST");
    const bool within = !given || multiply_adds <= strtoll(given, NULL, 10);
    ++*(within ? &small_enough : &too_large);
    return within;
}
