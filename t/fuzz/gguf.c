/* Fuzzes the GGUF reader. libFuzzer keeps no input for which the result is -1. */
#include "fuzz/model_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return is_gguf(data, size) ? fuzz_model_file(data, size) : -1;
}
