/* Writes the arguments that all kernels of convolution and pooling share. */
#include "cuda/conv/plan.h"

#include "cuda/product/own.h"
#include "cuda/runtime/script.h"
#include "dispatch/core/form.h"
#include "dispatch/core/simplify.h"

#include <math.h>

static struct walk walk_in_x(const struct conv *conv, const struct view *x)
{
    return (struct walk){.channels = divisor_of(larger(conv->channels, 1)),
                         .taps = divisor_of(conv->pool ? 1 : conv->across.size),
                         .channel_step = (uint64_t)x->stride[COLUMN],
                         .tap_step = (uint64_t)x->stride[ACROSS] * (uint64_t)conv->across.dilation,
                         .row_step = (uint64_t)x->stride[DOWN] * (uint64_t)conv->down.dilation};
}

static struct walk walk_in_filters(const struct conv *conv, const struct walk *in_x)
{
    const uint64_t size = (uint64_t)dtype_size(conv->product.b.dtype);
    return (struct walk){.channels = in_x->channels,
                         .taps = in_x->taps,
                         .channel_step = (uint64_t)conv->product.b.stride[ROW] * size,
                         .tap_step = (uint64_t)conv->across.filter_stride * size,
                         .row_step = (uint64_t)conv->down.filter_stride * size};
}

static struct ending ending_of(const struct map *map, struct epilogue epilogue)
{
    const struct program *const program = &map->program;
    const struct form *const form = &program->form;
    const int64_t channels = map->shape[COLUMN];
    const bool has_silu = form->is_layer && form->activation == OP_SILU && form->merge != OP_MULTIPLY;
    const bool adds = program->inputs > 1;
    return (struct ending){.is_plain = (form->is_clamp || has_silu) && !map->is_f64 && !reads_integers(map),
                           .has_silu = has_silu,
                           .out_type = epilogue.out_type,
                           .bias_type = epilogue.addend_type,
                           .residual_type = (adds ? epilogue.extra_type : 0U) & 15U,
                           .out_in_quads = in_quads(&map->out, channels),
                           .bias_in_quads = epilogue.addend_type == 0 || in_quads(&map->in[0], channels),
                           .residual_in_quads = adds && in_quads(&map->in[1], channels),
                           .low = form->is_clamp ? (float)bound_of(program, form->low, -INFINITY) : -INFINITY,
                           .high =
                               form->is_clamp ? (float)bound_of(program, form->high, INFINITY) : INFINITY};
}

static struct view by_channels(const struct operand *operand)
{
    struct view view = view_of(operand, CONV_AXES);
    const int64_t next_channel = view.stride[COLUMN];
    view.stride[NEXT_PIXEL] = view.stride[ROW];
    view.stride[NEXT_CHANNEL] = next_channel;
    return view;
}

void opsi_cuda_write_conv(struct conv_arguments *arguments, struct conv *conv)
{
    struct map *const map = &conv->product.map;
    *arguments = (struct conv_arguments){.n = (uint32_t)map->shape[COLUMN],
                                         .k = (uint32_t)conv->product.k,
                                         .early = conv->product.b.constant,
                                         .counts_padding = conv->counts_padding,
                                         .pool = conv->pool,
                                         .width = divisor_of(map->shape[ACROSS]),
                                         .height = divisor_of(map->shape[DOWN]),
                                         .images = divisor_of(map->shape[IMAGE]),
                                         .across = conv->across,
                                         .down = conv->down,
                                         .x = view_of(&conv->product.a, CONV_AXES),
                                         .filters = view_of(&conv->product.b, CONV_AXES),
                                         .scale = opsi_cuda_scale_of(&conv->product),
                                         .epilogue = opsi_cuda_epilogue_of(map)};
    arguments->in_x = walk_in_x(conv, &arguments->x);
    arguments->in_filters = walk_in_filters(conv, &arguments->in_x);
    opsi_merge_pixels(map);
    arguments->m = (uint32_t)map->shape[ROW];
    arguments->axes = axes_of(map->shape, FIRST_BATCH, CONV_AXES);
    arguments->ending = ending_of(map, arguments->epilogue);
    arguments->out = by_channels(&map->out);
    for (int i = 0; i < map->count; i++)
        arguments->in[i] = by_channels(&map->in[i]);
    if (arguments->epilogue.scripted)
        opsi_cuda_encode_epilogue(&arguments->script, map);
}
