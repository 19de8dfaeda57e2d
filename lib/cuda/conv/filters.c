/* Packs filters, with a copy. */
#include "cuda/conv/filters.h"

#include "cuda/map/solver.h"
#include "cuda/runtime/context.h"
#include "cuda/runtime/layout.h"
#include "cuda/runtime/memory.h"
#include "cuda/runtime/reach.h"
#include "dispatch/core/simplify.h"

static int64_t packed_pitch(const struct conv *conv)
{
    return is_depthwise(conv) ? conv->product.k
                              : round_up(conv->product.k, CHUNK / dtype_size(conv->product.b.dtype));
}

static int64_t filter_count(const struct conv *conv)
{
    return conv->product.map.shape[COLUMN] * conv->product.map.shape[CHANNEL_GROUP];
}

int64_t opsi_cuda_filters_size(const ops_handle *handle, const struct conv *conv)
{
    (void)handle;
    return bytes_of(conv->product.b.dtype, packed_pitch(conv) * filter_count(conv));
}

void opsi_cuda_open_filters(struct conv *conv)
{
    struct operand *const filters = &conv->product.b;
    filters->packed = false;
    filters->stride[COLUMN] = is_depthwise(conv) ? 1 : packed_pitch(conv);
    filters->stride[CHANNEL_GROUP] = filters->stride[COLUMN] * conv->product.map.shape[COLUMN];
    filters->stride[ROW] = is_depthwise(conv) ? filter_count(conv) : 1;
    conv->across.filter_stride = filters->stride[ROW] * conv->channels;
    conv->down.filter_stride = conv->across.filter_stride * conv->across.size;
}

/* As the one input of a map, with their taps on the two axes that filters leave free. */
static struct map map_of_filters(const struct conv *conv)
{
    const int64_t *const shape = conv->product.map.shape;
    struct map map = {
        .rank = CONV_AXES,
        .count = 1,
        .is_f64 = conv->product.b.dtype == OPS_F64,
        .shape = {shape[COLUMN], conv->channels, conv->down.size, conv->across.size, shape[CHANNEL_GROUP], 1},
        .in = {conv->product.b}};
    map.in[0].stride[DOWN] = conv->down.filter_stride;
    map.in[0].stride[IMAGE] = conv->across.filter_stride;
    for (int axis = 0; axis < CONV_AXES; axis++)
        map.in[0].stride[axis] *= map.shape[axis] > 1;
    return map;
}

ops_status opsi_cuda_check_filters(const struct call *call, const struct conv *conv)
{
    const struct map map = map_of_filters(conv);
    return conv->product.k > 0 ? opsi_cuda_check_operand(call, &map.in[0], CONV_AXES, map.shape, READ)
                               : OPS_OK;
}

static ops_status copy_filters(const struct call *call, void *memory, const struct conv *conv)
{
    struct conv packed = *conv;
    packed.product.b = (struct operand){.data = memory, .name = "memory", .dtype = conv->product.b.dtype};
    opsi_cuda_open_filters(&packed);
    struct map copy = map_of_filters(conv);
    copy.out = map_of_filters(&packed).in[0];
    TRY(opsi_cuda_check_map(call, &copy));
    opsi_map_simplify(&copy);
    return opsi_cuda_run_map(call, &copy);
}

ops_status opsi_cuda_pack_filters(const ops_context *ctx, void *packed, const struct conv *conv)
{
    const struct call call = call_of(ctx);
    bool switched;
    TRY(opsi_cuda_enter(ctx, &switched));
    TRY(opsi_cuda_leave(ctx, switched, copy_filters(&call, packed, conv)));
    return opsi_cuda_sync(ctx);
}
