/* Each block format reads as the `gguf` package reads it. */
#include "config.h"

#include "dispatch/core/problem.h"
#include "support/array.h"

#include <math.h>
#include <stdio.h>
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
    {OPS_Q4_1, 0xD34A9F2AEFEEEA74, "e33815185f746b87cdbd1b59aef26f0362371b9f"},
    {OPS_Q5_1, 0xCFF377C2FAB6680D, "552511ceac6814b20c4c0b85c118ae279a89333709fe0db1"},
    {OPS_Q2_K, 0x78DC1EB84A4F056D,
     "02afc842d90669f55950de6fe5f927fcad6acf53f7b7cda9aca8ce2fefe9e029ce4425e43add18651c8521c1bab12a47f6ed"
     "5901e7c4a6f4e79e4ef3c9e0a14cfa8136e3eebda28f21402f688c174968329f51be"},
    {OPS_Q3_K, 0xBEA99CA724F6A942,
     "640842f62b885db89fee049f6c54d4addca8055f5e88a1778ad1d60e25c423fbb304d7b2bf9c6ae1b102b0a169da3da02447"
     "27a663c80219b0abb1019f74900f114818f2911cced4d1c915634d100a09350dfc11a1c228abf3673cfd60c4562166c45abc"
     "ac331a001286f08526b3"},
    {OPS_Q4_K, 0xC13A6F7ED9981C2C,
     "3a83611b3332404527259399b9ef5d1840c194172777ed74c6cfc309b77782322da68f51ac127fc36acc5980befc3271f37e"
     "9538a5f8d4580e62e032fdd8a9130d92b316827ebad70ec3579d6a7cbd885d933a3abfe857d163cc04311c717a77cb31a219"
     "25977bb3c94a2a2365f45dc13f7a4fcf84de4809400dba1042622f7401210f13ca5183d8cd363f6d7d153dbc"},
    {OPS_Q5_K, 0xB36FB14FCE67069D,
     "e89ad016c45b5053960631415ab5c77aac6893bc4f763379a42c7afdf9592abce40836aa6c8b693d8141e8b3d639d86ae2ee"
     "1d44bcd9541762fac21047874c5def785680b20ac774193168cdd0a4b9a02a25e8ad71b04e457c7f174947f3d4ad217ffccd"
     "d4da89a7a51c9937f7766af6872d9f19722abd5c1aeeb61199cdd0a8a37a139ea2fecc8e9f8296463a9f91dd4dfaa8442e4a"
     "ece6ab80e5e761e4e6fe6de590505ffa2378e9cc0a79cb470900"},
    {OPS_Q6_K, 0xE3FCFB0298EC9013,
     "ed614c65bcae6f46464692828e452e5019a46eea1c202661a2e4ee73ba35e74ff331b52cf78c1f5342df744427d42eca691b"
     "9d54ef11dfd50068c51cc867866c3da830d5524e4ce419e3dc439abeb97658f5290481a69f3e0f2e321623760ebb919dca86"
     "f1d1cfb2462205651f6850b4ec3dd4679919ee1e922963322418e8f87002dbfeb1f0d990a8f7f0b9366c1e733e1b7619aba3"
     "2bbea20b11abf260f5f1b969399c29f3cb537c72dc9eb9278ee5e8942b8d2fb06bbadb9bdcdf2c62d66858081a1999246597"
     "61eff62c8a5bac2b38a5"},
    {OPS_IQ4_NL, 0x1C3C1484D965B58D, "1f21416c8b81591bc28ab758458b9525ad75"},
    {OPS_IQ4_XS, 0x7F7957C04DB2F443,
     "c9a2c10617d061242b2fb7253edd10522ec4209baf9bb13c8301adb50647d7c808902b787389fbd5ec9d202803177eaee3d6"
     "e7cbee78e18e43115bc5e5b6f555fc8c15a580081ed3c5ab632727d7e70f1ae14fa896835e4aa8198e0d9e361216e41e0b6b"
     "f35782a4782735676770ab26244eb86359bfb9ae977b4b945f5d7150ef268b423fefcb7c"},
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

static void a_row_that_is_not_whole_blocks_is_refused(void)
{
    struct array *const out = array_constant(OPS_F32, SHAPE(2), DENSE, 7);
    FOR_EACH_TYPE(dtype, has_blocks) {
        const int64_t length = dtype_group(dtype), k = length + length / 2;
        struct array *const blocks = array_new(dtype, SHAPE(3 * length), DENSE, REALS);
        struct array *const x = array_new(OPS_F32, SHAPE(k), DENSE, REALS);
        char cause[32];
        (void)snprintf(cause, sizeof cause, "multiple of %d", (int)length);
        FOR_EACH_TARGET(t) {
            const ops_tensor weights = ops_matrix(array_on(blocks, t).data, dtype, 2, k);
            CHECK_ERROR(
                ops_linear(&t->ctx, array_on(out, t), array_on(x, t), weights, ops_none(), OPS_TRANS_B),
                OPS_ERR_SHAPE, cause);
            CHECK_ALL(out, t, 7);
        }
    }
}

/* Ties, the floats beside them, and blocks whose scale is 0, subnormal or not finite. */
static void q8_0_is_written_as_the_oracle_does(void)
{
    enum { BLOCKS = 45 };
    static const double largest[] = {0, 1e-44, 1e-37, 3e38, INFINITY};
    double *const values = filled((int64_t)BLOCKS * GROUP, 0);
    for (int i = 0; i < BLOCKS * GROUP; i++) {
        const float tie = (float)(i % 8 ? random_in(-126, 125) : 0) + 0.5F;
        values[i] = i % GROUP == i / GROUP % GROUP ? -127 : i % 3 ? tie : nextafterf(tie, i % 2 ? -200 : 200);
        values[i] *= i / GROUP % 9 == 4 ? largest[i / GROUP / 9] / 127 : 1;
        values[i] = isnan(values[i]) ? 0 : values[i];
    }
    if (IS_BUILT(OPS_Q8_0))
        check_copied_bytes(array_new(OPS_Q8_0, SHAPE((int64_t)BLOCKS * GROUP), DENSE, NANS),
                           array_of(OPS_F32, SHAPE((int64_t)BLOCKS * GROUP), values));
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
    RUN_ON_TARGETS(a_row_that_is_not_whole_blocks_is_refused);
    RUN(every_format_has_a_sample);
    RUN_ON_TARGETS(q8_0_is_written_as_the_oracle_does);
    return finish_tests();
}
