/* Copies on every backend, and what views and copies cost in memory. */
#include "file/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An f32 matrix "w" that counts up, and starts this many bytes past a multiple of 4. */
static ops_file *opened_matrix(int rows, int columns, uint32_t misalignment)
{
    draft_gguf(1, 1);
    put_key("general.alignment", 128 + misalignment);
    put_matrix("w", GGUF_F32, (uint64_t)rows, (uint64_t)columns, 0);
    pad_to(128 + misalignment);
    put_counting(rows * columns);
    return opened(save_as("matrix.gguf"));
}

static void a_copy_of_several_pieces_outlives_the_file(void)
{
    enum { ROWS = 1100, COLUMNS = 1001, SIZE = 4 * ROWS * COLUMNS };
    ops_file_close(opened_matrix(ROWS, COLUMNS, 1));
    char *const got = temporary(SIZE);
    FOR_EACH_TARGET(t) {
        ops_file *const file = opened("matrix.gguf");
        ops_tensor w;
        void *memory;
        must(ops_file_load(&t->ctx, &w, &memory, file, "w", 0));
        ops_file_close(file);
        CHECK(w.data == memory && w.flags == OPS_CONSTANT && w.shape[0] == ROWS && w.stride[0] == COLUMNS);
        CHECK_OK(ops_download(&t->ctx, memset(got, 0, SIZE), w.data, SIZE));
        CHECK(memcmp(got, draft.bytes + draft.size - SIZE, SIZE) == 0);
        ops_free(t->ctx.handle, memory);
    }
    arrays_release();
}

/* The product with a vector of ones is the sum of each row. */
static void check_row_sums(const ops_context *ctx, ops_file *file, const char *name, const float wanted[2],
                           float slack)
{
    struct {
        float ones[64], sums[2];
    } host = {0}, *device;
    for (int i = 0; i < COUNT(host.ones); i++)
        host.ones[i] = 1;
    ops_tensor w;
    void *memory;
    if (!CHECK_OK(ops_file_load(ctx, &w, &memory, file, name, OPS_TRANS_B)))
        return;
    CHECK(w.layout != 0 && w.flags == OPS_CONSTANT);
    must(ops_alloc(ctx->handle, (void **)&device, sizeof host));
    must(ops_upload(ctx, device, &host, sizeof host));
    CHECK_OK(ops_linear(ctx, ops_vector(device->sums, OPS_F32, 2),
                        ops_vector(device->ones, OPS_F32, w.shape[1]), w, ops_none(), OPS_TRANS_B));
    must(ops_download(ctx, &host, device, sizeof host));
    for (int i = 0; i < 2; i++)
        CHECK(host.sums[i] >= wanted[i] - slack && host.sums[i] <= wanted[i] + slack);
    ops_free(ctx->handle, device);
    ops_free(ctx->handle, memory);
}

static void packed_weights_give_their_product(void)
{
    ops_file *const sample = opened("samples/small.gguf"), *const misaligned = opened_matrix(2, 3, 2);
    FOR_EACH_TARGET(t) {
        check_row_sums(&t->ctx, sample, "matrix", (float[]){3, 12}, 0);
        check_row_sums(&t->ctx, misaligned, "w", (float[]){3, 12}, 0);
        check_row_sums(&t->ctx, sample, "blocks", (float[]){2016, 6112}, 64 * 0.5F);
    }
    ops_file_close(sample);
    ops_file_close(misaligned);
}

static void an_empty_tensor_takes_no_memory(void)
{
    ops_file *const file = opened_matrix(0, 3, 1);
    FOR_EACH_TARGET(t)
        for (unsigned flags = 0; flags <= OPS_TRANS_B; flags += OPS_TRANS_B) {
            ops_tensor w;
            void *memory = &w;
            if (CHECK_OK(ops_file_load(&t->ctx, &w, &memory, file, "w", flags)))
                CHECK(!memory && w.shape[0] == 0 && w.shape[1] == 3);
        }
    ops_file_close(file);
}

struct heap {
    int live, granted;
};

static void *counted_alloc(void *user, size_t size, size_t alignment)
{
    struct heap *const heap = user;
    if (heap->granted-- <= 0)
        return NULL;
    heap->live++;
    return aligned_alloc(alignment, (size_t)round_up((int64_t)size, (int64_t)alignment));
}

static void counted_release(void *user, void *memory)
{
    ((struct heap *)user)->live--;
    free(memory);
}

static void a_failure_leaves_nothing_allocated(void)
{
    struct heap heap = {.granted = 99};
    ops_context ctx;
    must(ops_open(&ctx, &(ops_config){.device = OPS_DEVICE_CPU,
                                      .vendor = OPS_VENDOR_NEVER,
                                      .threads = 1,
                                      .user = &heap,
                                      .alloc = counted_alloc,
                                      .release = counted_release}));
    const int live = heap.live;
    ops_file *const sample = opened("samples/small.gguf"), *const misaligned = opened_matrix(2, 3, 1);
    ops_tensor w = ops_none();
    void *memory = &w;
    CHECK_ERROR(ops_file_load(&ctx, &w, &memory, sample, "halves", OPS_TRANS_B), OPS_ERR_SHAPE,
                "ops_file_load: samples/small.gguf: tensor 'halves': OPS_TRANS_B packs a matrix");
    CHECK(!memory);
    CHECK_ERROR(ops_file_load(&ctx, &w, &memory, sample, "lacking", 0), OPS_ERR_UNSUPPORTED, "tq2_0");
    CHECK_ERROR(ops_file_load(&ctx, &w, &memory, sample, "w", 0), OPS_ERR_ARGUMENT, "no tensor 'w'");
    CHECK_ERROR(ops_file_load(&ctx, &w, &memory, sample, "matrix", OPS_TRANS_A), OPS_ERR_ARGUMENT, "flags");
    CHECK_ERROR(ops_file_load(NULL, &w, &memory, sample, "matrix", 0), OPS_ERR_ARGUMENT, "ctx is NULL");
    CHECK_ERROR(ops_file_load(&ctx, NULL, &memory, sample, "matrix", 0), OPS_ERR_ARGUMENT, "tensor is NULL");
    CHECK_ERROR(ops_file_load(&ctx, &w, NULL, sample, "matrix", 0), OPS_ERR_ARGUMENT, "memory is NULL");
    for (int granted = 0; granted < 2; granted++) {
        heap.granted = granted;
        CHECK_ERROR(ops_file_load(&ctx, &w, &memory, misaligned, "w", OPS_TRANS_B), OPS_ERR_MEMORY, "'w'");
    }
    CHECK(heap.live == live && !memory && w.dtype == 0);
    ops_file_close(sample);
    ops_file_close(misaligned);
    ops_close(&ctx);
}

/* Of the mapping of matrix.gguf, or -1 if the system does not say. */
static long resident_kib(void)
{
    FILE *const stream = fopen("/proc/self/smaps", "r");
    if (!stream)
        return -1;
    long kib = -1;
    bool found = false;
    for (char line[4200]; kib < 0 && fgets(line, sizeof line, stream);) {
        found |= strstr(line, "/matrix.gguf\n") != NULL;
        if (found && strncmp(line, "Rss:", 4) == 0)
            kib = strtol(line + 4, NULL, 10);
    }
    fclose(stream);
    return kib;
}

static void a_load_gives_the_files_pages_back_and_spoils_no_view(void)
{
    enum { SIDE = 1024, SIZE = 4 * SIDE * SIDE };
    ops_context ctx;
    open_portable(&ctx);
    for (uint32_t misalignment = 0; misalignment < 2; misalignment++) {
        describe_case("misaligned by %u", misalignment);
        ops_file *const file = opened_matrix(SIDE, SIDE, misalignment);
        const char *const wanted = draft.bytes + draft.size - SIZE;
        ops_tensor view, again, w;
        must(ops_file_tensor(file, "w", &view));
        CHECK(ops_file_tensor(file, "w", &again) == OPS_OK && again.data == view.data);
        CHECK((uintptr_t)view.data % sizeof(float) == 0 && memcmp(view.data, wanted, SIZE) == 0);
        /* Only a misaligned tensor is a copy. */
        if (resident_kib() >= 0)
            CHECK((resident_kib() >= SIZE / 1024) == (misalignment == 0));
        for (unsigned flags = 0; flags <= OPS_TRANS_B; flags += OPS_TRANS_B) {
            void *memory;
            CHECK_OK(ops_file_load(&ctx, &w, &memory, file, "w", flags));
            CHECK(resident_kib() <= 0 && memcmp(view.data, wanted, SIZE) == 0);
            ops_free(ctx.handle, memory);
        }
        ops_file_close(file);
        CHECK(resident_kib() == -1);
    }
    ops_close(&ctx);
}

int main(void)
{
    enter_scratch_folder();
    RUN_ON_TARGETS(a_copy_of_several_pieces_outlives_the_file);
    RUN_ON_TARGETS(packed_weights_give_their_product);
    RUN_ON_TARGETS(an_empty_tensor_takes_no_memory);
    RUN(a_failure_leaves_nothing_allocated);
    RUN(a_load_gives_the_files_pages_back_and_spoils_no_view);
    return finish_tests();
}
