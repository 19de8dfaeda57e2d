/* Each block format reads as the `gguf` package reads it. */
#include "config.h"

#include "dispatch/core/problem.h"
#include "support/array.h"

#include <stdlib.h>
#include <string.h>

/* A block of random bytes, and FNV-1a over the f32 weights that gguf 0.19's dequantize makes of it. */
static const struct sample {
    ops_dtype dtype;
    uint64_t digest;
    const char *bytes;
} samples[] = {
    {OPS_Q8_0, 0x63F7377683F606DD, "ac89b1de76095f0c46221e64b23dda92c406197029387e63dc786c5f4310470a974f"},
    {OPS_Q4_0, 0xB937CAE26D5687C1, "1f1971d0fd6f86739dcd8717d5e4ba552530"},
    {OPS_Q5_0, 0x83088569090BF652, "653361a82005df5f6da12d73e331c9fcd3f5c12fa950"},
};

static uint64_t digest_of(const unsigned char *bytes, size_t size)
{
    uint64_t digest = UINT64_C(0xCBF29CE484222325);
    for (size_t i = 0; i < size; i++)
        digest = (digest ^ bytes[i]) * UINT64_C(0x100000001B3);
    return digest;
}

static void check_sample(const struct sample *sample)
{
    const struct type *const type = type_of(sample->dtype);
    struct array *const block = array_new(sample->dtype, SHAPE(type->block_length), DENSE, NANS);
    struct array *const weights = array_new(OPS_F32, SHAPE(type->block_length), DENSE, NANS);
    describe_case("%s", type->name);
    if (!CHECK(strlen(sample->bytes) == 2U * type->bytes))
        return;
    for (int i = 0; i < type->bytes; i++) {
        const char digits[] = {sample->bytes[2 * i], sample->bytes[2 * i + 1], 0};
        ((unsigned char *)block->view.data)[i] = (unsigned char)strtol(digits, NULL, 16);
    }
    FOR_EACH_TARGET(t)
        if (CHECK_OK(ops_copy(&t->ctx, array_on(weights, t), array_on(block, t))))
            CHECK(digest_of(array_bytes(weights, t), type->block_length * sizeof(float)) == sample->digest);
}

static void weights_are_those_of_the_gguf_package(void)
{
    int checked = 0;
    for (int i = 0; i < COUNT(samples) && !(LEFT_OUT_FAMILIES >> FAMILY_MAP & 1); i++)
        if (is_built(samples[i].dtype)) {
            check_sample(&samples[i]);
            checked++;
        }
    if (checked == 0)
        skip_test("this build copies no blocks");
}

static void a_format_that_is_read_only_is_not_written(void)
{
    struct array *const values = array_constant(OPS_F32, SHAPE(LONGEST_BLOCK), DENSE, 1);
    FOR_EACH_TYPE(dtype, has_blocks) {
        struct array *const blocks = array_new(dtype, SHAPE(LONGEST_BLOCK), DENSE, REALS);
        FOR_EACH_TARGET(t)
            if (is_quantisable(dtype)) {
                CHECK_OK(ops_copy(&t->ctx, array_on(blocks, t), array_on(values, t)));
            } else {
                CHECK_ERROR(ops_copy(&t->ctx, array_on(blocks, t), array_on(values, t)), OPS_ERR_UNSUPPORTED,
                            dtype_name(dtype));
                CHECK(memcmp(array_bytes(blocks, t), blocks->memory, blocks->size) == 0);
            }
    }
}

static void every_format_has_a_sample(void)
{
    bool has_one[DTYPE_LIMIT] = {false};
    for (int i = 0; i < COUNT(samples); i++)
        has_one[samples[i].dtype] = true;
    for (int dtype = 0; dtype < DTYPE_LIMIT; dtype++)
        if (has_blocks(dtype) && !has_one[dtype])
            FAIL("%s has none", type_of(dtype)->name);
}

int main(void)
{
    RUN_ON_TARGETS(weights_are_those_of_the_gguf_package);
    RUN_ON_TARGETS(a_format_that_is_read_only_is_not_written);
    RUN(every_format_has_a_sample);
    return finish_tests();
}
