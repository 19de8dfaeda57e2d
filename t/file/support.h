/* For tests of ops-file: the samples, and files that a test drafts byte by byte in a folder of its own. */
#ifndef OPS_TEST_FILE_SUPPORT_H
#define OPS_TEST_FILE_SUPPORT_H

#include "kit/tap.h"

#include <ops_file.h>

/* Enters a folder that is removed on exit. In it, "samples" leads to t/file/samples. */
void enter_scratch_folder(void);

extern struct draft {
    char *bytes;
    size_t size;
} draft;

/* Each of these starts the draft again. */
void draft_bytes(const char *bytes, size_t size);
void draft_file(const char *path);
void draft_gguf(uint64_t tensor_count, uint64_t key_count);
/* The header is JSON with ' for ". The data is up to the caller. */
void draft_safetensors(const char *header);

/* GGUF's numbers for some types. */
enum { GGUF_U8 = 0, GGUF_U32 = 4, GGUF_STRING = 8, GGUF_LIST = 9 };
enum { GGUF_F32 = 0, GGUF_Q8_0 = 8, GGUF_Q4_K = 12 };

void put_number(uint64_t value, int bytes);
void put_json(const char *text);
void put_string(const char *text);
void put_key(const char *name, uint32_t value);
/* The values are up to the caller. */
void put_list(const char *name, int type, uint64_t length);
void put_matrix(const char *name, uint32_t type, uint64_t rows, uint64_t columns, uint64_t offset);
void pad_to(size_t multiple);
/* f32 values from 0 up. */
void put_counting(int count);

/* Returns the path. */
const char *save_as(const char *path);

/* Gives up if it cannot be opened. */
ops_file *opened(const char *path);

/* Opening must fail with this status, and a message that has the path and the text. */
#define REFUSED(path, status, text) check_refused(__FILE__, __LINE__, path, OPS_ERR_##status, text)
#define DRAFT_REFUSED(status, text) REFUSED(save_as("draft"), status, text)
void check_refused(const char *source, int line, const char *path, ops_status status, const char *text);

/* The tensor must be listed with this description, and its view must count up from 0. */
void check_counting(ops_file *file, const char *name, const char *description);
bool has_string(const ops_file *file, const char *key, int64_t index, const char *wanted);

#endif
