/* Holds results on the targets to the judge, inside a test. */
#ifndef OPS_KIT_CHECK_H
#define OPS_KIT_CHECK_H

#include "kit/array.h"
#include "kit/tap.h"

/* What an array's latest copy holds now. Fails the test if a byte between the elements has changed. */
const double *array_result(struct array *array, const struct target *target);
/* The same, as dense elements of the array's own type. */
const void *array_bytes(struct array *array, const struct target *target);

/* Each result must be within its slack (NULL: 0) of what is wanted, before one rounding to the array's type.
 */
#define CHECK_RESULT(array, target, wanted, slack) \
    check_result(__FILE__, __LINE__, array, target, wanted, slack)
bool check_result(const char *file, int line, struct array *array, const struct target *target,
                  const double *wanted, const double *slack);
#define CHECK_ALL(array, target, value) CHECK_RESULT(array, target, filled((array)->count, value), NULL)

struct job;
struct operands;

/* Fresh copies of a job's arrays. */
struct operands placed_on(const struct job *job, const struct target *target);
/* Runs a job on every target, and releases its arrays. `after`, unless NULL, follows each call. */
void check_job(const struct job *job, void (*after)(const struct job *job, const struct target *target));

/* A job with a bad index. The host must refuse it with this text and leave the output; the GPU must give what
 * is wanted. Releases the arrays. */
void check_bad_index(const struct job *job, const char *text, const double *wanted, const double *slack);

/* The reference backend is outside the promise of OPS_REPRODUCIBLE. */
#define FOR_EACH_PROMISING_TARGET(t) \
    FOR_EACH_TARGET(t)               \
        if ((t)->config.device != OPS_DEVICE_REFERENCE)

/* Equality, in the sign of zero too. One NaN is as good as another. */
bool check_same_bits(const double *got, const double *wanted, int64_t count);
/* What one thread of portable C gives. */
const double *portable_result(const struct job *job);
/* Every target that promises it must give these bits, or those of portable C. Both release the arrays. */
void check_job_bits(const struct job *job, const double *wanted);
void check_portable_bits(const struct job *job);

/* ops_copy must write the same bytes on every target as in the oracle. Releases the arrays. */
void check_copied_bytes(struct array *out, struct array *in);

#endif
