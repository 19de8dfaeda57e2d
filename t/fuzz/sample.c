/* The fuzz target for arguments, on seeded random bytes, so that it runs wherever the tests do. */
#include "fuzz/fuzz.h"
#include "support/harness.h"

static void random_calls_are_refused_cleanly_or_write_only_their_output(void)
{
    for (int trial = 0; trial < 40000; trial++) {
        uint8_t bytes[64];
        for (int i = 0; i < COUNT(bytes); i++)
            bytes[i] = (uint8_t)random_bits();
        if (sampled())
            CHECK(LLVMFuzzerTestOneInput(bytes, (size_t)random_in(10, trial % 2 ? 36 : COUNT(bytes))) == 0);
    }
}

int main(void)
{
    RUN(random_calls_are_refused_cleanly_or_write_only_their_output);
    return finish_tests();
}
