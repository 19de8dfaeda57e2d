/* Runs tests, on every target that this machine has, and reports them as TAP. */
#include "config.h"

#include "support/harness.h"

#include "support/array.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Three threads, so that shares are uneven. */
#define CPU(set, count, use)                                                                   \
    {                                                                                          \
        .device = OPS_DEVICE_CPU, .isa = (set), .threads = (count), .vendor = OPS_VENDOR_##use \
    }
#define CUDA(use)                                             \
    {                                                         \
        .device = OPS_DEVICE_CUDA, .vendor = OPS_VENDOR_##use \
    }

static struct target targets[] = {
    {"reference", {.device = OPS_DEVICE_REFERENCE, .threads = 3}, -1, {0}},
    {"cpu generic", CPU("generic", 3, NEVER), -1, {0}},
#if defined(__x86_64__)
    {"cpu avx2", CPU("avx2", 3, NEVER), -1, {0}},
    {"cpu avx512", CPU("avx512", 3, NEVER), -1, {0}},
    {"cpu avx512vnni", CPU("avx512vnni", 3, NEVER), -1, {0}},
    {"cpu avx512bf16", CPU("avx512bf16", 3, NEVER), -1, {0}},
    {"cpu amx", CPU("amx", 3, NEVER), -1, {0}},
    {"cpu amx, no workspace", CPU("amx", 1, NEVER), 0, {0}},
#elif defined(__aarch64__)
    {"cpu neon", CPU("neon", 3, NEVER), -1, {0}},
    {"cpu neondot", CPU("neondot", 3, NEVER), -1, {0}},
#endif
    {"cpu, one thread, no workspace", CPU(NULL, 1, AUTO), 0, {0}},
    {"cpu, small workspace", CPU(NULL, 2, NEVER), 150001, {0}},
    {"cpu openblas", CPU(NULL, 2, ALWAYS), -1, {0}},
    {"cuda own kernels", CUDA(NEVER), -1, {0}},
    {"cuda auto", CUDA(AUTO), -1, {0}},
    {"cuda cublas", CUDA(ALWAYS), -1, {0}},
    {"cuda, no workspace", CUDA(AUTO), 0, {0}},
    {"cuda, small workspace", CUDA(AUTO), 150001, {0}},
};

static struct state {
    ops_context opened;
    char absence[256]; /* why it cannot run here */
    bool required;
    int failures;
} states[COUNT(targets)];

ops_context oracle;

static const struct target *current;
static int tests, failed_tests, failures;
static const char *skipped;
static bool absences_by_test;
static int too_large, small_enough;
static char case_text[1024];
static uint64_t seed, random_state, cases;

void must(ops_status status)
{
    if (status == OPS_OK)
        return;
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

static void open_target(struct target *target, struct state *state)
{
    if (ops_open(&state->opened, &target->config) != OPS_OK) {
        snprintf(state->absence, sizeof state->absence, "%s", ops_last_error());
        state->required = is_required(target);
        return;
    }
    char set[32];
    snprintf(set, sizeof set, " %s kernels", target->config.isa ? target->config.isa : "");
    if (target->config.isa && !strstr(ops_handle_describe(state->opened.handle), set)) {
        snprintf(state->absence, sizeof state->absence, "this processor or build has no%s", set);
        return;
    }
    target->ctx = state->opened;
    if (target->workspace >= 0)
        target->ctx.workspace = (ops_workspace){
            target->workspace ? (char *)target->ctx.workspace.data + 1 : NULL, (size_t)target->workspace};
}

const struct target *next_target(const struct target *previous)
{
    for (current = previous ? previous + 1 : targets; current < targets + COUNT(targets); current++)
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

/* The first target that stands for a word of OPS_TEST_REQUIRE, or COUNT(targets). */
static int target_named(const char *word)
{
    int i = 0;
    for (; i < COUNT(targets); i++) {
        const ops_config *const config = &targets[i].config;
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
        if (i < COUNT(targets)) {
            struct target target = targets[i];
            state.absence[0] = '\0';
            open_target(&target, &state);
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
    for (int i = 0; i < COUNT(targets); i++)
        if (is_selected(&targets[i]))
            open_target(&targets[i], &states[i]);
}

void run_test(const char *name, void (*test)(void), bool on_targets)
{
    if (!oracle.handle) {
        const char *const given = getenv("OPS_TEST_SEED");
        seed = given ? strtoull(given, NULL, 10) : 1;
        setvbuf(stdout, NULL, _IOLBF, 0);
        must(ops_open(&oracle, &(ops_config){.device = OPS_DEVICE_REFERENCE}));
    }
    if (on_targets)
        open_targets();
    for (int i = 0; i < COUNT(targets); i++)
        states[i].failures = 0;
    const bool can_run = !on_targets || next_target(NULL);
    current = NULL;
    random_state = seed;
    cases = 0;
    failures = too_large = small_enough = 0;
    skipped = NULL;
    case_text[0] = '\0';
    if (can_run)
        test();
    current = NULL;
    arrays_release();
    if (too_large > 0 && small_enough == 0)
        skipped = "its products are larger than OPS_TEST_LARGEST";

    if (!on_targets)
        report(name, NULL, failures > 0, skipped);
    for (int i = 0; on_targets && i < COUNT(targets); i++) {
        const struct state *const state = &states[i];
        if (targets[i].ctx.handle)
            report(name, targets[i].name, failures + state->failures > 0, skipped);
        else if (state->absence[0] && (state->required || absences_by_test))
            report(name, targets[i].name, state->required, state->absence);
    }
}

void report_absences_by_test(void)
{
    absences_by_test = true;
}

static void report_absences(void)
{
    int absent = 0;
    for (int i = 0; i < COUNT(targets); i++)
        if (states[i].absence[0] && !states[i].required) {
            printf("# [%s] %s\n", targets[i].name, states[i].absence);
            absent++;
        }
    if (absent > 0)
        report("every test on the targets above", NULL, false, "this machine or build lacks them");
}

int finish_tests(void)
{
    if (!absences_by_test)
        report_absences();
    for (int i = 0; i < COUNT(targets); i++)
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
    if (++*(current ? &states[current - targets].failures : &failures) > MOST_PRINTED)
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

bool check_error(const char *file, int line, ops_status got, ops_status wanted, const char *text)
{
    return (got == wanted && strstr(ops_last_error(), text)) ||
           fail_at(file, line, "wanted status %d with \"%s\", got %d with \"%s\"", wanted, text, got,
                   got == OPS_OK ? "" : ops_last_error());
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

ops_expr expression(const char *text)
{
    ops_expr expr;
    must(ops_expr_parse(&expr, text));
    return expr;
}
