/* Any bytes are refused with a clean message, or open as a model of which everything can be read. */
#include "config.h"

#include "fuzz/model_file.h"

#include "file/failure.h"
#include "file/mapping.h"

#include <ops_file.h>
#include <string.h>

/* ---- In place of lib/file/mapping.c: files on the heap, where the sanitizer sees their ends ---- */

static const char separator[6] = "<next>", size_mark[8] = "<size..>";
static struct mapping unread;

static struct mapping take_file(struct mapping *input)
{
    const char *const end = memmem(input->bytes, input->size, separator, sizeof separator);
    const struct mapping file = {input->bytes, end ? (size_t)(end - input->bytes) : input->size};
    const size_t taken = file.size + (end ? sizeof separator : 0);
    *input = (struct mapping){input->bytes + taken, input->size - taken};
    return file;
}

/* A mutation seldom keeps the size of a safetensors header right, so a mark stands for the size of a line. */
static void fill_in_size(char *bytes, size_t size)
{
    if (size < sizeof size_mark || memcmp(bytes, size_mark, sizeof size_mark) != 0)
        return;
    const char *const header = bytes + sizeof size_mark, *const end = memchr(bytes, '\n', size);
    const uint64_t header_size = (uint64_t)((end ? end : bytes + size) - header);
    memcpy(bytes, &header_size, sizeof header_size);
}

ops_status opsi_file_map(struct mapping *mapping, const char *path)
{
    const struct mapping file = take_file(&unread);
    if (file.size == 0)
        return bad_file("there is no %s", path);
    char *const bytes = malloc(file.size);
    INSIST(bytes);
    fill_in_size(memcpy(bytes, file.bytes, file.size), file.size);
    *mapping = (struct mapping){bytes, file.size};
    return OPS_OK;
}

void opsi_file_unmap(const struct mapping *mapping)
{
    free((void *)mapping->bytes);
}

void opsi_file_will_read(const struct mapping *mapping, size_t offset, size_t size)
{
    INSIST(offset <= mapping->size && size <= mapping->size - offset);
}

void opsi_file_release(const struct mapping *mapping, size_t offset, size_t size)
{
    opsi_file_will_read(mapping, offset, size);
}

/* ---- The promises ---- */

static void check_message(const char *start)
{
    INSIST(strncmp(ops_last_error(), start, strlen(start)) == 0);
    for (const char *c = ops_last_error(); *c; c++)
        INSIST((unsigned char)*c >= ' ');
}

static void check_tensor(ops_file *file, int64_t index)
{
    static ops_context cpu;
    const ops_config config = {.device = OPS_DEVICE_CPU, .vendor = OPS_VENDOR_NEVER, .threads = 1};
    INSIST(cpu.handle || ops_open(&cpu, &config) == OPS_OK);
    const char *const name = ops_file_name(file, index);
    INSIST(ops_file_find(file, name) == index && strchr(ops_file_describe(file, index), ']'));
    ops_tensor view, loaded;
    const ops_status status = ops_file_tensor(file, name, &view);
    if (status != OPS_OK) {
        INSIST(status == OPS_ERR_UNSUPPORTED);
        check_message("ops_file_tensor: ");
        return;
    }
    int64_t elements = 1;
    for (int axis = 0; axis < view.rank; axis++)
        elements *= view.shape[axis];
    const size_t size = ops_bytes((ops_dtype)view.dtype, elements);
    INSIST((size == 0) == (elements == 0));
    void *memory;
    INSIST(ops_file_load(&cpu, &loaded, &memory, file, name, 0) == OPS_OK);
    INSIST(size == 0 || memcmp(loaded.data, view.data, size) == 0);
    ops_free(cpu.handle, memory);
    INSIST(ops_file_load(&cpu, &loaded, &memory, file, name, OPS_TRANS_B) == OPS_OK || !memory);
    ops_free(cpu.handle, memory);
}

static void check_key(const ops_file *file, const char *key)
{
    const ops_value_kind kind = ops_file_kind(file, key);
    const int64_t length = ops_file_length(file, key);
    INSIST(kind != OPS_VALUE_NONE);
    for (int64_t i = 0; i <= length; i++) {
        int64_t integer;
        double real;
        const char *text;
        size_t size;
        const bool is_number = i < length && (kind == OPS_VALUE_INTEGER || kind == OPS_VALUE_REAL);
        INSIST((ops_file_real(file, key, i, &real) == OPS_OK) == is_number);
        if (is_number && kind == OPS_VALUE_INTEGER)
            INSIST(ops_file_integer(file, key, i, &integer) == OPS_OK ? (double)integer == real
                                                                      : real >= 0x1p63);
        if (i < length && kind == OPS_VALUE_STRING) {
            INSIST(ops_file_string(file, key, i, &text, &size) == OPS_OK);
            INSIST(size == 0 || memchr(text, text[size - 1], size));
        }
    }
}

int fuzz_model_file(const uint8_t *data, size_t size)
{
    unread = (struct mapping){(const char *)data, size};
    int count = 0;
    for (struct mapping rest = unread; rest.size > 0; take_file(&rest))
        count++;
    char path[64];
    snprintf(path, sizeof path, "model-00001-of-%05d.gguf", count);
    ops_file *file;
    if (ops_file_open(&file, path) != OPS_OK) {
        INSIST(!file);
        check_message("ops_file_open: model-");
        return 0;
    }
    for (int64_t i = 0; i < ops_file_count(file); i++)
        check_tensor(file, i);
    for (int64_t i = 0; i < ops_file_key_count(file); i++)
        check_key(file, ops_file_key(file, i));
    ops_file_close(file);
    return 0;
}
