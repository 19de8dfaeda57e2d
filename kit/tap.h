/* Runs tests on the targets, and reports them as TAP. Each test's random numbers start from the seed.
 * A test that calls what configure left out ends there, and counts as skipped.
 *
 * OPS_TEST_SEED=N         other random cases
 * OPS_TEST_TARGET=TEXT    only the targets whose names contain this
 * OPS_TEST_SAMPLE=N       only one in N of the cases that come in hundreds, for slow machines
 * OPS_TEST_LARGEST=N      no product of more than N multiply-adds, for emulators
 * OPS_TEST_REQUIRE=LIST   kernel sets, "openblas" or "cuda", whose absence is a failure and not a skip
 * OPS_TEST_REQUIRE_CUDA=1 the same for the GPU alone
 */
#ifndef OPS_KIT_TAP_H
#define OPS_KIT_TAP_H

#include "kit/target.h"

/* Runs a test and prints one line. */
#define RUN(test) run_test(#test, test, false)
/* Runs a test that loops with FOR_EACH_TARGET, and prints a line for each target that this machine has. */
#define RUN_ON_TARGETS(test) run_test(#test, test, true)
void run_test(const char *name, void (*test)(void), bool on_targets);

/* Prints one skip for all the targets that are absent, and the plan. Returns main's status. */
int finish_tests(void);

/* From now on each test has a line for each absent target, in place of that one skip. */
void report_absences_by_test(void);

/* Failures inside the loop count against that target alone. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): t is being declared */
#define FOR_EACH_TARGET(t) for (const struct target *t = next_target(NULL); (t); (t) = next_target(t))
const struct target *next_target(const struct target *previous);

/* Names the case that is running, for a failure to print. */
void describe_case(const char *format, ...) __attribute__((format(printf, 1, 2)));
void skip_test(const char *reason);
bool fail_at(const char *file, int line, const char *format, ...) __attribute__((format(printf, 3, 4)));

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) passed((condition) || FAIL("%s", #condition))
#define CHECK_OK(call) check_ok(__FILE__, __LINE__, call)
bool check_ok(const char *file, int line, ops_status got);
/* The call must fail with this status, and its message must contain the text. */
#define CHECK_ERROR(call, status, text) check_error(__FILE__, __LINE__, call, status, text)
bool check_error(const char *file, int line, ops_status got, ops_status wanted, const char *text);

static inline bool passed(bool result)
{
    return result;
}

/* Whether to run the next case. Always true without OPS_TEST_SAMPLE, and for a test's first case. */
bool sampled(void);

/* Whether a product is within OPS_TEST_LARGEST. A test that has none within it counts as skipped. */
bool affordable(int64_t multiply_adds);

#endif
