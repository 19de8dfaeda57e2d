/* GGUF: what the gguf package wrote, and files that are wrong in one way each. */
#include "file/support.h"

#include <stdio.h>
#include <string.h>

static void the_samples_tensors_are_read(void)
{
    ops_file *const file = opened("samples/small.gguf");
    CHECK(ops_file_count(file) == 4 && ops_file_find(file, "halves") == 3);
    CHECK(strcmp(ops_file_describe(file, 2), "tq2_0 [1, 256]") == 0);
    CHECK_ERROR(ops_file_tensor(file, "lacking", &(ops_tensor){0}), OPS_ERR_UNSUPPORTED,
                "tensor 'lacking': libops lacks its type, tq2_0");
    check_counting(file, "matrix", "f32 [2, 3]");
    check_counting(file, "halves", "f16 [2, 1, 8]");
    check_counting(file, "blocks", "q8_0 [2, 64]");
    ops_file_close(file);
}

static void the_samples_keys_are_read(void)
{
    static const struct {
        const char *key;
        int64_t value;
    } integers[] = {{"i8", INT8_MIN},   {"u8", UINT8_MAX},   {"i16", INT16_MIN}, {"u16", UINT16_MAX},
                    {"i32", INT32_MIN}, {"u32", UINT32_MAX}, {"i64", INT64_MIN}, {"flag", 1}};
    ops_file *const file = opened("samples/small.gguf");
    int64_t integer;
    double real;
    for (int i = 0; i < COUNT(integers); i++) {
        const char *const key = integers[i].key;
        describe_case("%s", key);
        CHECK(ops_file_kind(file, key) == OPS_VALUE_INTEGER && ops_file_length(file, key) == 1);
        CHECK(ops_file_integer(file, key, 0, &integer) == OPS_OK && integer == integers[i].value);
        CHECK(ops_file_real(file, key, 0, &real) == OPS_OK && real == (double)integers[i].value);
    }
    CHECK_ERROR(ops_file_integer(file, "u64", 0, &integer), OPS_ERR_UNSUPPORTED, "does not fit");
    CHECK(ops_file_real(file, "u64", 0, &real) == OPS_OK && real == 0x1p64);
    CHECK(ops_file_real(file, "f32", 0, &real) == OPS_OK && real == -0.25);
    CHECK(ops_file_real(file, "f64", 0, &real) == OPS_OK && real == 0.1);
    CHECK(ops_file_integer(file, "numbers", 19, &integer) == OPS_OK && integer == 16);
    CHECK(ops_file_kind(file, "nested") == OPS_VALUE_NESTED && ops_file_length(file, "nested") == 2);
    CHECK(ops_file_key_count(file) == 15 && has_string(file, ops_file_key(file, 0), 0, "sample"));
    CHECK(has_string(file, "words", 0, "café") && has_string(file, "words", 1, ""));
    ops_file_close(file);
}

static void every_truncation_is_refused(void)
{
    draft_file("samples/small.gguf");
    while (--draft.size > 0) {
        describe_case("%zu bytes", draft.size);
        DRAFT_REFUSED(FILE, "truncated");
    }
}

static void check_draft_has_matrix(void)
{
    ops_file *const file = opened(save_as("draft"));
    check_counting(file, "w", "f32 [2, 3]");
    ops_file_close(file);
}

/* Its header ends at byte 150. */
static void draft_aligned_to(uint32_t alignment, size_t data_start)
{
    draft_gguf(1, 2);
    put_key("general.alignment", alignment);
    put_key("a.key.that.makes.the.header.150.long", 0);
    put_matrix("w", GGUF_F32, 2, 3, 0);
    CHECK(draft.size == 150);
    pad_to(data_start);
    put_counting(6);
}

static void the_alignment_places_the_data(void)
{
    draft_aligned_to(0, 160);
    DRAFT_REFUSED(FILE, "general.alignment is 0");
    draft_aligned_to(64, 192);
    check_draft_has_matrix();
    draft_aligned_to(1, 150);
    check_draft_has_matrix();
}

static void versions_2_and_3_are_read(void)
{
    draft_aligned_to(32, 160);
    draft.bytes[4] = 1;
    DRAFT_REFUSED(UNSUPPORTED, "version 1");
    draft.bytes[4] = 4;
    DRAFT_REFUSED(UNSUPPORTED, "version 4");
    memcpy(draft.bytes + 4, (char[]){0, 0, 0, 3}, 4);
    DRAFT_REFUSED(UNSUPPORTED, "big-endian");
    memcpy(draft.bytes + 4, (char[]){2, 0, 0, 0}, 4);
    check_draft_has_matrix();
}

/* With a good tensor, "w", in the first 24 bytes. */
static void draft_second(const char *name, uint32_t type, uint64_t rows, uint64_t columns, uint64_t offset)
{
    draft_gguf(2, 0);
    put_matrix("w", GGUF_F32, 2, 3, 0);
    put_matrix(name, type, rows, columns, offset);
    pad_to(32);
    put_counting(128);
}

static void a_wrong_tensor_is_refused_by_name(void)
{
    draft_second("x", GGUF_Q4_K, 2, 384, 32);
    DRAFT_REFUSED(FILE, "tensor 'x': a row of q4_k [2, 384] is not whole blocks");
    draft_second("x", GGUF_Q4_K, 4, 256, 32);
    DRAFT_REFUSED(FILE, "tensor 'x': it ends at byte 736");
    draft_second("x", GGUF_F32, 1ULL << 32, 1ULL << 32, 32);
    DRAFT_REFUSED(FILE, "tensor 'x': the size of f32 [4294967296, 4294967296] overflows");
    draft_second("x", GGUF_F32, 0, UINT64_MAX, 32);
    DRAFT_REFUSED(FILE, "overflows");
    draft_second("x", GGUF_F32, 1, 1, UINT64_MAX - 31);
    DRAFT_REFUSED(FILE, "overflows");
    draft_second("x", GGUF_F32, 1, 1, 36);
    DRAFT_REFUSED(FILE, "tensor 'x': its offset, 36, is no multiple");
    draft_second("x", GGUF_F32, 1, 1, 0);
    DRAFT_REFUSED(FILE, "overlap");
    draft_second("w", GGUF_F32, 1, 1, 32);
    DRAFT_REFUSED(FILE, "two tensors named 'w'");
}

static void an_unknown_type_is_an_error_only_when_asked_for(void)
{
    draft_second("x", 4000000000, 5, 7, 32);
    ops_file *const file = opened(save_as("draft"));
    CHECK(strcmp(ops_file_describe(file, 1), "#4000000000 [5, 7]") == 0);
    CHECK_ERROR(ops_file_tensor(file, "x", &(ops_tensor){0}), OPS_ERR_UNSUPPORTED, "lacks its type");
    check_counting(file, "w", "f32 [2, 3]");
    ops_file_close(file);
}

static void a_wrong_key_is_refused_by_name(void)
{
    draft_gguf(0, 2);
    put_key("k", 1);
    put_key("k", 2);
    DRAFT_REFUSED(FILE, "two keys named 'k'");
    draft.bytes[32] = 0;
    DRAFT_REFUSED(FILE, "has a zero in it");
    draft_gguf(0, 1);
    put_list("k", 13, 0);
    DRAFT_REFUSED(FILE, "key 'k': GGUF has no value type 13");
    draft_gguf(0, 1);
    put_list("general.alignment", GGUF_STRING, 0);
    DRAFT_REFUSED(FILE, "key 'general.alignment': it holds strings");
}

static void a_count_that_the_file_cannot_hold_is_refused(void)
{
    for (int bit = 20; bit < 64; bit++) {
        const uint64_t count = 1ULL << bit;
        describe_case("2^%d", bit);
        draft_gguf(count, 0);
        DRAFT_REFUSED(FILE, "damaged");
        draft_gguf(0, count);
        DRAFT_REFUSED(FILE, "damaged");
        for (int type = 0; type <= 12; type++) {
            draft_gguf(0, 1);
            put_list("k", type, count);
            DRAFT_REFUSED(FILE, "key 'k': the header at byte 49 needs more");
        }
    }
}

static void a_whole_vocabulary_is_read(void)
{
    enum { TOKENS = 150000 };
    char token[16];
    draft_gguf(0, 1);
    put_list("tokens", GGUF_STRING, TOKENS);
    for (int i = 0; i < TOKENS; i++) {
        snprintf(token, sizeof token, "%d", i);
        put_string(token);
    }
    ops_file *const file = opened(save_as("draft"));
    for (int i = 0; i < TOKENS; i++) {
        snprintf(token, sizeof token, "%d", i);
        if (!CHECK(has_string(file, "tokens", i, token)))
            break;
    }
    ops_file_close(file);
}

static void a_split_model_is_opened_by_its_first_part(void)
{
    REFUSED("samples/split-00002-of-00002.gguf", FILE, "open the one that ends in -00001-of-00002.gguf");
    ops_file *const file = opened("samples/split-00001-of-00002.gguf");
    CHECK(ops_file_count(file) == 2 && has_string(file, "general.architecture", 0, "sample"));
    check_counting(file, "matrix", "f32 [2, 3]");
    check_counting(file, "vector", "i32 [5]");
    ops_file_close(file);
}

static void a_wrong_part_is_refused_by_name(void)
{
    const char *const first = "m-00001-of-00002.gguf", *const second = "m-00002-of-00002.gguf";
    draft_file("samples/split-00001-of-00002.gguf");
    DRAFT_REFUSED(FILE, "its name must end in -00001-of-00002.gguf");
    REFUSED(save_as(first), FILE, "m-00002-of-00002.gguf: No such file");
    save_as(second);
    REFUSED(first, FILE, "m-00002-of-00002.gguf: its split.no and split.count are 0 and 2, not 1 and 2");
    draft_file("samples/small.safetensors");
    save_as(second);
    REFUSED(first, FILE, "it is safetensors, not GGUF");
    draft_gguf(0, 2);
    put_key("split.no", 1);
    put_key("split.count", 2);
    save_as(second);
    REFUSED(first, FILE, "split.tensors.count is 2");
}

int main(void)
{
    enter_scratch_folder();
    RUN(the_samples_tensors_are_read);
    RUN(the_samples_keys_are_read);
    RUN(every_truncation_is_refused);
    RUN(the_alignment_places_the_data);
    RUN(versions_2_and_3_are_read);
    RUN(a_wrong_tensor_is_refused_by_name);
    RUN(an_unknown_type_is_an_error_only_when_asked_for);
    RUN(a_wrong_key_is_refused_by_name);
    RUN(a_count_that_the_file_cannot_hold_is_refused);
    RUN(a_whole_vocabulary_is_read);
    RUN(a_split_model_is_opened_by_its_first_part);
    RUN(a_wrong_part_is_refused_by_name);
    return finish_tests();
}
