/* What is not a model, and calls that are wrong whatever the format. */
#include "config.h"

#include "file/support.h"

#include <string.h>
#include <sys/stat.h>

static void what_cannot_be_mapped_is_named(void)
{
    REFUSED("absent", FILE, "No such file");
    REFUSED("samples", FILE, "it is a folder");
    REFUSED("/dev/null", FILE, "not a regular file");
    CHECK(mkfifo("fifo", 0600) == 0);
    REFUSED("fifo", FILE, "a pipe");
    draft_bytes("", 0);
    DRAFT_REFUSED(FILE, "it is empty");
}

static void other_formats_are_named(void)
{
    static const char *const cases[][2] = {
        {"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS pointer"},
        {"<!DOCTYPE html><html>", "HTML"},
        {"\xef\xbb\xbf\r\n  <html lang=en>", "HTML"},
        {"<style>\n{}</style>", "HTML"},
        {"PK\3\4 archive/data.pkl", "zip archive"},
        {"\x80\2\x8a\nl\xfc\x9c", "pickle"},
        {"\x1f\x8b\x08\x08", "gzip"},
        {"\x08\x07\x12\x07pytorch", "ONNX"},
        {"tjgg\3", "before GGUF"},
        {"Entry not found", "neither GGUF nor safetensors"},
        {"```json\n{}\n```", "neither GGUF nor safetensors"},
        {"GGU", "truncated"},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        draft_bytes(cases[i][0], strlen(cases[i][0]));
        DRAFT_REFUSED(FILE, cases[i][1]);
    }
}

static void safetensors_is_read_or_its_package_is_named(void)
{
    static const char *const paths[] = {"samples/small.safetensors", "samples/shards.index.json"};
    for (int i = 0; i < COUNT(paths); i++) {
#ifdef HAVE_SAFETENSORS
        ops_file *const file = opened(paths[i]);
        CHECK(ops_file_find(file, "matrix") >= 0);
        ops_file_close(file);
#else
        REFUSED(paths[i], UNSUPPORTED, "libcjson-dev");
#endif
    }
}

static void a_message_keeps_its_cause_and_has_no_controls(void)
{
    char name[900] = "\x1b[2J\n\xc2\x9b";
    memset(name + strlen(name), 'n', 800);
    draft_gguf(1, 0);
    put_matrix(name, GGUF_F32, 1, 1, 0);
    DRAFT_REFUSED(FILE, "tensor '?[2J???nnn");

    char path[1024];
    for (int i = 0; i < 1000; i++)
        path[i] = "./"[i % 2];
    memcpy(path + 1000, "draft", sizeof "draft");
    ops_file *file;
    CHECK_ERROR(ops_file_open(&file, path), OPS_ERR_FILE, "./draft: tensor");
    CHECK(strstr(ops_last_error(), "truncated or damaged"));
}

static void what_is_absent_is_counted_as_nothing(void)
{
    ops_file *const file = opened("samples/small.gguf");
    CHECK(!ops_file_name(file, -1) && !ops_file_name(file, 4) && !ops_file_name(NULL, 0));
    CHECK(!ops_file_describe(file, -1) && !ops_file_describe(file, 4) && !ops_file_describe(NULL, 0));
    CHECK(!ops_file_key(file, -1) && !ops_file_key(file, 15) && !ops_file_key(NULL, 0));
    CHECK(ops_file_find(file, "matri") == -1 && ops_file_find(file, NULL) == -1 &&
          ops_file_find(NULL, "") == -1);
    CHECK(ops_file_kind(file, "matrix") == OPS_VALUE_NONE && ops_file_kind(NULL, "i8") == OPS_VALUE_NONE);
    CHECK(ops_file_length(file, "matrix") == 0 && ops_file_length(file, NULL) == 0);
    CHECK(ops_file_count(NULL) == 0 && ops_file_key_count(NULL) == 0);
    ops_file_close(file);
    ops_file_close(NULL);
}

static void a_wrong_call_is_explained_and_writes_nothing(void)
{
    ops_file *file = opened("samples/small.gguf");
    ops_tensor tensor = ops_none();
    int64_t integer = 7;
    double real = 7;
    const char *text = NULL;
    size_t size = 7;
    CHECK_ERROR(ops_file_tensor(file, "w", &tensor), OPS_ERR_ARGUMENT,
                "ops_file_tensor: samples/small.gguf: it has no tensor 'w'");
    CHECK_ERROR(ops_file_integer(file, "f32", 0, &integer), OPS_ERR_ARGUMENT,
                "ops_file_integer: samples/small.gguf: key 'f32': it holds reals, not integers");
    CHECK_ERROR(ops_file_integer(file, "numbers", 20, &integer), OPS_ERR_ARGUMENT, "no value 20");
    CHECK_ERROR(ops_file_integer(file, "nested", 0, &integer), OPS_ERR_ARGUMENT, "holds lists");
    CHECK_ERROR(ops_file_real(file, "words", 0, &real), OPS_ERR_ARGUMENT, "holds strings");
    CHECK_ERROR(ops_file_real(file, "k", 0, &real), OPS_ERR_ARGUMENT, "small.gguf: it has no key 'k'");
    CHECK_ERROR(ops_file_string(file, "words", -1, &text, &size), OPS_ERR_ARGUMENT, "no value -1");

    CHECK_ERROR(ops_file_tensor(NULL, "matrix", &tensor), OPS_ERR_ARGUMENT, "file is NULL");
    CHECK_ERROR(ops_file_tensor(file, NULL, &tensor), OPS_ERR_ARGUMENT, "name is NULL");
    CHECK_ERROR(ops_file_tensor(file, "matrix", NULL), OPS_ERR_ARGUMENT, "tensor is NULL");
    CHECK_ERROR(ops_file_integer(NULL, "i8", 0, &integer), OPS_ERR_ARGUMENT, "file is NULL");
    CHECK_ERROR(ops_file_integer(file, NULL, 0, &integer), OPS_ERR_ARGUMENT, "key is NULL");
    CHECK_ERROR(ops_file_integer(file, "i8", 0, NULL), OPS_ERR_ARGUMENT, "value is NULL");
    CHECK_ERROR(ops_file_real(file, "i8", 0, NULL), OPS_ERR_ARGUMENT, "value is NULL");
    CHECK_ERROR(ops_file_string(file, "words", 0, NULL, &size), OPS_ERR_ARGUMENT, "text is NULL");
    CHECK_ERROR(ops_file_string(file, "words", 0, &text, NULL), OPS_ERR_ARGUMENT, "size is NULL");
    CHECK(tensor.dtype == 0 && integer == 7 && real == 7 && !text && size == 7);
    ops_file_close(file);
    CHECK_ERROR(ops_file_open(NULL, "samples/small.gguf"), OPS_ERR_ARGUMENT, "file is NULL");
    CHECK_ERROR(ops_file_open(&file, NULL), OPS_ERR_ARGUMENT, "path is NULL");
}

int main(void)
{
    enter_scratch_folder();
    RUN(what_cannot_be_mapped_is_named);
    RUN(other_formats_are_named);
    RUN(safetensors_is_read_or_its_package_is_named);
    RUN(a_message_keeps_its_cause_and_has_no_controls);
    RUN(what_is_absent_is_counted_as_nothing);
    RUN(a_wrong_call_is_explained_and_writes_nothing);
    return finish_tests();
}
