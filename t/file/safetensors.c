/* safetensors: what the safetensors package wrote, and files that are wrong in one way each. */
#include "config.h"

#include "file/support.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define ENTRY(name, dtype, shape, offsets) \
    "'" name "':{'dtype':'" dtype "','shape':[" shape "],'data_offsets':[" offsets "]}"

static void the_sample_is_read(void)
{
    ops_file *const file = opened("samples/small.safetensors");
    CHECK(ops_file_count(file) == 6 && ops_file_key_count(file) == 1);
    CHECK(ops_file_length(file, "format") == 1 && has_string(file, "format", 0, "café"));
    CHECK(strcmp(ops_file_describe(file, ops_file_find(file, "lacking")), "u16 [2]") == 0);
    CHECK_ERROR(ops_file_tensor(file, "lacking", &(ops_tensor){0}), OPS_ERR_UNSUPPORTED, "its type, u16");
    CHECK_ERROR(ops_file_tensor(file, "deep", &(ops_tensor){0}), OPS_ERR_UNSUPPORTED, "7 axes");
    check_counting(file, "matrix", "f32 [2, 3]");
    check_counting(file, "halves", "f16 [2, 1, 8]");
    check_counting(file, "scalar", "i64 []");
    check_counting(file, "empty", "f32 [0, 3]");
    ops_file_close(file);
}

static void every_truncation_is_refused(void)
{
    static const char *const paths[] = {"samples/small.safetensors", "samples/shards.index.json"};
    for (int i = 0; i < COUNT(paths); i++) {
        draft_file(paths[i]);
        draft.size -= draft.bytes[draft.size - 1] == '\n';
        while (--draft.size > 0) {
            describe_case("%zu bytes of %s", draft.size, paths[i]);
            DRAFT_REFUSED(FILE, "truncated");
        }
    }
}

/* The sizes include those whose first byte is a brace, or starts the signature of another format. */
static void the_header_may_have_any_size(void)
{
    for (int size = 60; size < 60 + 256; size++) {
        char header[512];
        snprintf(header, sizeof header, "%-*s", size, "{" ENTRY("w", "F32", "2,3", "0,24") "}");
        draft_safetensors(header);
        put_counting(6);
        ops_file *const file = opened(save_as("draft"));
        check_counting(file, "w", "f32 [2, 3]");
        ops_file_close(file);
    }
}

static void a_wrong_header_is_refused(void)
{
    static const char *const cases[][2] = {
        {"{" ENTRY("w", "F32", "3,3", "0,12") "}", "tensor 'w': f32 [3, 3] takes 36 bytes"},
        {"{" ENTRY("w", "F32", "4", "0,16") "}", "tensor 'w': it ends at byte"},
        {"{" ENTRY("w", "F8_E4M3", "16", "0,16") "}", "tensor 'w': it ends at byte"},
        {"{" ENTRY("w", "F32", "2", "0,8") "}", "4 of its bytes belong to no tensor"},
        {"{" ENTRY("w", "F32", "3", "12,0") "}", "not a start and an end"},
        {"{" ENTRY("w", "F32", "3", "0,12,12") "}", "not a start and an end"},
        {"{" ENTRY("w", "F32", "3", "-12,0") "}", "'data_offsets' must hold whole numbers"},
        {"{" ENTRY("w", "F32", "1.5,2", "0,12") "}", "'shape' must hold whole numbers"},
        {"{" ENTRY("w", "F32", "'3'", "0,12") "}", "'shape' must hold whole numbers"},
        {"{" ENTRY("w", "F32", "1e999", "0,12") "}", "'shape' must hold whole numbers"},
        {"{" ENTRY("w", "F32", "0,4294967296,4294967296", "0,0") "}", "overflows"},
        {"{" ENTRY("w", "F\\u001b", "3", "0,12") "}", "not the name of a type"},
        {"{" ENTRY("w\\u0000x", "F32", "3", "0,12") "}", "zero character"},
        {"{" ENTRY("w", "F32", "2", "0,8") "," ENTRY("x", "F32", "1", "4,8") "}", "'w' and 'x' overlap"},
        {"{" ENTRY("w", "F32", "2", "0,8") "," ENTRY("w", "F32", "1", "8,12") "}", "two tensors named 'w'"},
        {"{'w':{'dtype':'F32','data_offsets':[0,12]}}", "tensor 'w': it has no list 'shape'"},
        {"{'w':[1]}", "tensor 'w': its dtype is missing"},
        {"{'__metadata__':[]}", "__metadata__ is not an object"},
        {"{'__metadata__':{'k':1}}", "key 'k': its value is not a string"},
        {"{'w':1,", "stops short at byte 15"},
        {"{'w':?}", "wrong at byte 13"},
        {"{}{}", "wrong at byte 10"},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        describe_case("%s", cases[i][0]);
        draft_safetensors(cases[i][0]);
        put_counting(3);
        DRAFT_REFUSED(FILE, cases[i][1]);
    }
    memset(draft.bytes, 0xff, 8);
    DRAFT_REFUSED(FILE, "its header alone takes 18446744073709551615 bytes");
}

/* As in Hugging Face's cache, where the files that the links lead to are not together under these names. */
static void shards_are_found_beside_a_link_to_the_index(void)
{
    draft_file("samples/shards.index.json");
    CHECK(symlink(save_as("blob"), "index") == 0);
    CHECK(symlink("samples/shard-1.safetensors", "shard-1.safetensors") == 0);
    REFUSED("index", FILE, "shard-2.safetensors: No such file");
    CHECK(symlink("samples/shard-2.safetensors", "shard-2.safetensors") == 0);
    ops_file *const file = opened("index");
    CHECK(ops_file_count(file) == 2 && ops_file_key_count(file) == 1 && has_string(file, "format", 0, "pt"));
    check_counting(file, "matrix", "f32 [2, 3]");
    check_counting(file, "halves", "f16 [2, 1, 8]");
    ops_file_close(file);
}

static void a_wrong_index_is_refused(void)
{
    static const char *const cases[][2] = {
        {"{'error':'Invalid username or password.'}", "JSON with no weight_map"},
        {"{'weight_map':{'matrix':1}}", "tensor 'matrix': its shard is not a string"},
        {"{'weight_map':{'matrix':'../one'}}", "the index's own folder"},
        {"{'weight_map':{'matrix':'/one'}}", "the index's own folder"},
        {"{'weight_map':{'matrix':'..'}}", "it is a folder"},
        {"{'weight_map':{'matrix':'draft'}}", "it is JSON, not safetensors"},
        {"\xef\xbb\xbf{'weight_map':{'w':'one'}}\r\n", "it puts tensor 'w' in 'one', which lacks it"},
        {"{'weight_map':{'matrix':'one','w':'copy'}}", "two tensors named 'matrix'"},
    };
    draft_file("samples/shard-1.safetensors");
    save_as("one");
    save_as("copy");
    for (int i = 0; i < COUNT(cases); i++) {
        draft.size = 0;
        put_json(cases[i][0]);
        DRAFT_REFUSED(FILE, cases[i][1]);
    }
}

int main(void)
{
    enter_scratch_folder();
    RUN(the_sample_is_read);
    RUN(every_truncation_is_refused);
    RUN(the_header_may_have_any_size);
    RUN(a_wrong_header_is_refused);
    RUN(shards_are_found_beside_a_link_to_the_index);
    RUN(a_wrong_index_is_refused);
    return finish_tests();
}
