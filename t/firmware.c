/* A layer on a microcontroller: no operating system, no heap, no workspace. Its size is the library's cost.
 */
#include <ops.h>

#include <string.h>

static void *from_pool(void *user, size_t size, size_t alignment)
{
    static _Alignas(64) char pool[2048];
    size_t *const used = user;
    const size_t start = (*used + alignment - 1) & -alignment;
    if (start + size > sizeof pool)
        return NULL;
    *used = start + size;
    return pool + start;
}

static void keep(void *user, void *memory)
{
    (void)user, (void)memory;
}

int main(void)
{
    static const float x[] = {1, 2, 3}, w[] = {1, 0, -1, 2, 2, 2}, b[] = {1, 1};
    float y[2] = {0};
    const ops_tensor out = ops_vector(y, OPS_F32, 2), in = ops_vector(x, OPS_F32, 3);
    const ops_tensor weights = ops_matrix(w, OPS_F32, 2, 3), bias = ops_vector(b, OPS_F32, 2);
    size_t used = 0;
    ops_context ctx = {0};
    if (ops_handle_create(&ctx.handle, &(ops_config){.user = &used, .alloc = from_pool, .release = keep}))
        return 1;
    if (ops_linear(&ctx, out, in, weights, bias, OPS_TRANS_B) != OPS_OK || y[0] != -1 || y[1] != 13)
        return 2;
    if (ops_linear(&ctx, out, in, weights, bias, 0) != OPS_ERR_SHAPE ||
        strcmp(ops_last_error(), "ops_linear: a is [3] but b is [2, 3]; did you mean OPS_TRANS_B?") != 0)
        return 3;
    return 0;
}
