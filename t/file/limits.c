/* The limits of ops_file_open(3), with the heap capped at what it promises. */
#include "config.h"

#include "file/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MIB = 1 << 20, PROMISED_MIB = 320, DRAFT_MIB = 65 };

/* A sanitizer has mapped far more than any cap already. */
static bool cap_heap(int mib)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_DATA, &limit) != 0)
        return false;
    limit.rlim_cur = (rlim_t)mib * MIB;
    const char *const flags = getenv("CFLAGS");
    return !(flags && strstr(flags, "-fsanitize")) && setrlimit(RLIMIT_DATA, &limit) == 0;
}

/* The draft, and then zeros that take no room on disk. */
static const char *extended(void)
{
    CHECK(truncate(save_as("draft"), 1024 * MIB) == 0);
    return "draft";
}

static void counts_in_gguf_are_limited(void)
{
    draft_gguf((1 << 18) + 1, 0);
    REFUSED(extended(), UNSUPPORTED, "262145 tensors take the model past the limit of 262144");
    draft_gguf(0, (1 << 16) + 1);
    REFUSED(extended(), UNSUPPORTED, "65537 keys pass the limit of 65536");
    draft_gguf(1, 0);
    put_string("w");
    put_number(17, 4);
    REFUSED(extended(), UNSUPPORTED, "17 axes pass the limit of 16");
    draft_gguf(0, 1);
    put_key("split.count", 1025);
    DRAFT_REFUSED(UNSUPPORTED, "1025 parts pass the limit of 1024");
}

static void lists_in_gguf_are_limited(void)
{
    draft_gguf(0, 1);
    put_list("k", GGUF_U8, 128 * MIB);
    REFUSED(extended(), UNSUPPORTED, "limit of 128 MiB");
    draft_gguf(0, 1);
    put_list("k", GGUF_LIST, 1);
    for (int i = 0; i < 100000; i++) {
        put_number(GGUF_LIST, 4);
        put_number(1, 8);
    }
    DRAFT_REFUSED(UNSUPPORTED, "limit of 8 levels");
}

static const char *with_most_tensors(int name_length)
{
    draft_gguf(1 << 18, 0);
    for (int i = 0; i < 1 << 18; i++) {
        char name[256];
        snprintf(name, sizeof name, "%0*d", name_length, i);
        put_matrix(name, GGUF_F32, 0, 1, 0);
    }
    pad_to(32);
    return save_as("draft");
}

static void the_most_tensors_are_found_unless_their_names_are_too_long(void)
{
    ops_file *const file = opened(with_most_tensors(80));
    for (int i = 0; i < 1 << 18; i++)
        if (!CHECK(ops_file_find(file, ops_file_name(file, i)) == i))
            break;
    ops_file_close(file);
    REFUSED(with_most_tensors(180), MEMORY, "limit of 64 MiB");
}

#ifdef HAVE_SAFETENSORS
static void draft_json(const char *start, const char *repeated, int count, const char *end)
{
    draft.size = 0;
    put_json(start);
    for (int i = 0; i < count; i++)
        put_json(repeated);
    put_json(end);
}

/* Of all JSON within the limits, this has about the largest tree. */
static void draft_costly_json(int values)
{
    draft_json("{", "'':'a string of 25 characters',", values - 1, "'':0}");
}

static void json_is_limited(void)
{
    draft.size = 0;
    put_number(32 * MIB + 1, 8);
    put_json("{");
    REFUSED(extended(), UNSUPPORTED, "limit of 32 MiB");
    draft_json("{'a':", "[", 100000, "}");
    DRAFT_REFUSED(FILE, "its JSON is wrong");
    draft_costly_json(MIB + 1);
    DRAFT_REFUSED(UNSUPPORTED, "limit of 1048576 values");
}

static void a_lack_of_memory_is_not_taken_for_damage(void)
{
    draft_costly_json(MIB);
    if (cap_heap(DRAFT_MIB + 16))
        DRAFT_REFUSED(MEMORY, "no memory to parse");
    cap_heap(DRAFT_MIB + PROMISED_MIB);
    DRAFT_REFUSED(FILE, "no weight_map");
}
#endif

int main(void)
{
    enter_scratch_folder();
    cap_heap(DRAFT_MIB + PROMISED_MIB);
#ifdef HAVE_SAFETENSORS
    RUN(a_lack_of_memory_is_not_taken_for_damage);
    RUN(json_is_limited);
#endif
    RUN(counts_in_gguf_are_limited);
    RUN(lists_in_gguf_are_limited);
    RUN(the_most_tensors_are_found_unless_their_names_are_too_long);
    return finish_tests();
}
