/* Fuzzes the safetensors reader, and the refusal of other formats. */
#include "fuzz/model_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return is_gguf(data, size) ? -1 : fuzz_model_file(data, size);
}
