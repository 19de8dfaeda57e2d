/* What the fuzzers of ops-file's two readers share. */
#ifndef OPS_TEST_FUZZ_MODEL_FILE_H
#define OPS_TEST_FUZZ_MODEL_FILE_H

#include "fuzz/fuzz.h"

#include <stdbool.h>

static inline bool is_gguf(const uint8_t *data, size_t size)
{
    return size >= 4 && data[0] == 'G' && data[1] == 'G' && data[2] == 'U' && data[3] == 'F';
}

/* The input is a model's files, in the order in which they are opened, joined by "<next>". */
int fuzz_model_file(const uint8_t *data, size_t size);

#endif
