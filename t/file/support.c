/* Drafts model files, and judges what ops-file makes of them. */
#include "config.h"

#include "file/support.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct draft draft;
static size_t capacity;
static char scratch[4096];

static void remove_scratch_folder(void)
{
    DIR *const folder = opendir(scratch);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    rmdir(scratch);
}

void enter_scratch_folder(void)
{
    const char *const sources = getenv("srcdir"), *const temporary_folder = getenv("TMPDIR");
    char path[4096], samples[4096];
    snprintf(path, sizeof path, "%s/t/file/samples", sources ? sources : ".");
    if (!realpath(path, samples))
        give_up("t/file/samples was not found; set srcdir to the source tree");
    snprintf(path, sizeof path, "%s/ops-file-XXXXXX", temporary_folder ? temporary_folder : "/tmp");
    if (!mkdtemp(path) || !realpath(path, scratch) || atexit(remove_scratch_folder) != 0 ||
        chdir(scratch) != 0 || symlink(samples, "samples") != 0)
        give_up("cannot make a scratch folder");
}

static void put_byte(int byte)
{
    if (draft.size == capacity) {
        capacity = 2 * capacity + 64;
        char *const larger = realloc(draft.bytes, capacity);
        if (!larger)
            give_up("there is no memory for the draft");
        draft.bytes = larger;
    }
    draft.bytes[draft.size++] = (char)byte;
}

void draft_bytes(const char *bytes, size_t size)
{
    for (draft.size = 0; draft.size < size;)
        put_byte(bytes[draft.size]);
}

void draft_file(const char *path)
{
    FILE *const stream = fopen(path, "rb");
    if (!stream)
        give_up(path);
    draft.size = 0;
    for (int byte; (byte = getc(stream)) != EOF;)
        put_byte(byte);
    fclose(stream);
}

void draft_gguf(uint64_t tensor_count, uint64_t key_count)
{
    draft_bytes("GGUF\3\0\0\0", 8);
    put_number(tensor_count, 8);
    put_number(key_count, 8);
}

void draft_safetensors(const char *header)
{
    draft.size = 0;
    put_number(strlen(header), 8);
    put_json(header);
}

void put_number(uint64_t value, int bytes)
{
    for (; bytes > 0; bytes--, value >>= 8)
        put_byte((uint8_t)value);
}

void put_json(const char *text)
{
    for (; *text; text++)
        put_byte(*text == '\'' ? '"' : *text);
}

void put_string(const char *text)
{
    put_number(strlen(text), 8);
    while (*text)
        put_byte(*text++);
}

void put_key(const char *name, uint32_t value)
{
    put_string(name);
    put_number(GGUF_U32, 4);
    put_number(value, 4);
}

void put_list(const char *name, int type, uint64_t length)
{
    put_string(name);
    put_number(GGUF_LIST, 4);
    put_number((uint64_t)type, 4);
    put_number(length, 8);
}

void put_matrix(const char *name, uint32_t type, uint64_t rows, uint64_t columns, uint64_t offset)
{
    put_string(name);
    put_number(2, 4);
    put_number(columns, 8);
    put_number(rows, 8);
    put_number(type, 4);
    put_number(offset, 8);
}

void pad_to(size_t multiple)
{
    while (draft.size % multiple != 0)
        put_byte(0);
}

void put_counting(int count)
{
    for (int i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &(float){(float)i}, sizeof bits);
        put_number(bits, 4);
    }
}

const char *save_as(const char *path)
{
    unlink(path); /* an earlier file of this name may still be mapped */
    FILE *const stream = fopen(path, "wb");
    if (!stream || (draft.size && fwrite(draft.bytes, draft.size, 1, stream) != 1) || fclose(stream) != 0)
        give_up("cannot save the draft");
    return path;
}

ops_file *opened(const char *path)
{
    ops_file *file;
    must(ops_file_open(&file, path));
    return file;
}

void check_refused(const char *source, int line, const char *path, ops_status status, const char *text)
{
    char start[256];
    snprintf(start, sizeof start, "ops_file_open: %s: ", path);
    ops_file *file = (ops_file *)&draft;
    if (check_error(source, line, ops_file_open(&file, path), status, text) &&
        (file || strncmp(ops_last_error(), start, strlen(start)) != 0))
        fail_at(source, line, "a file was left, or this does not name the path: %s", ops_last_error());
}

void check_counting(ops_file *file, const char *name, const char *description)
{
    describe_case("%s, %s", name, description);
    const int64_t index = ops_file_find(file, name);
    ops_tensor view;
    if (!CHECK(index >= 0) || !CHECK_OK(ops_file_tensor(file, name, &view)))
        return;
    CHECK(strcmp(ops_file_name(file, index), name) == 0);
    CHECK(strcmp(ops_file_describe(file, index), description) == 0);
    CHECK(view.flags == OPS_CONSTANT);

    /* The view must say what the description does. */
    int64_t count = 1;
    char text[64], *end = text + sprintf(text, "%s [", ops_dtype_name(view.dtype));
    for (int axis = 0; axis < view.rank; count *= view.shape[axis++])
        end += sprintf(end, "%s%d", axis ? ", " : "", (int)view.shape[axis]);
    sprintf(end, "]");
    CHECK(strcmp(text, description) == 0);

    ops_context ctx;
    float *const values = temporary(sizeof(float) * (size_t)(count + 1));
    open_portable(&ctx);
    const ops_status status = ops_copy(&ctx, ops_dense(values, OPS_F32, view.rank, view.shape), view);
    ops_close(&ctx);
    const float slack =
        view.dtype == OPS_Q8_0 ? 0.55F : 0; /* half a step of at most 1, and its scale's error */
    for (int i = 0; CHECK_OK(status) && i < count; i++)
        if (!CHECK(values[i] >= (float)i - slack && values[i] <= (float)i + slack))
            break;
    arrays_release();
}

bool has_string(const ops_file *file, const char *key, int64_t index, const char *wanted)
{
    const char *text;
    size_t size;
    return CHECK_OK(ops_file_string(file, key, index, &text, &size)) && size == strlen(wanted) &&
           memcmp(text, wanted, size) == 0;
}
