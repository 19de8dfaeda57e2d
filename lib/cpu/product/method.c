/* Chooses a product's method. What serves every product is to copy each panel to reals; the others are faster
 * where they apply. */
#include "cpu/product/method.h"

#include "cpu/product/packed.h"

/* Up to this many rows, b is read where it lies along k. Above, copying a panel pays for itself. */
enum { MOST_DOT_ROWS = 40 };

/* Up to this many rows, each tile decodes its weights again, in place or from a panel of codes. */
enum { MOST_DECODING_ROWS = 8 };

/* From this many rows, a processor that is slow to widen 16-bit weights does so once for a panel. */
enum { LEAST_WIDENED_ROWS = 24 };

/* From this many rows, a matrix unit makes up for copying weights that are contiguous in k. */
enum { LEAST_MATRIX_ROWS = 12 };

/* Its sums are dear to put down and pick up, so it takes long runs if there is room for their rows. */
enum { LONG_RUN = 1024 };

/* Bytes of a row in a dot product's run. Longer is better for memory, but a prefetched panel must not push
 * the one in use out of the second-level cache. With one row no panel is prefetched, and STACK_SCRATCH is the
 * limit. */
enum { DOT_ROW_BYTES = 4 << 10, SINGLE_ROW_BYTES = STACK_SCRATCH / 2 };

static bool is_reproducible(const struct facts *facts)
{
    return facts->product->map.flags & OPS_REPRODUCIBLE;
}

/* Cuts k into equal runs, of which only the last ends inside a step of a kernel. None cuts a block. */
static int even_run(const struct facts *facts, int64_t longest)
{
    enum { WHOLE_STEPS = 64 };
    const int64_t k = facts->extent.k;
    if (k <= longest)
        return (int)k;
    const int64_t grain = greatest(WHOLE_STEPS, type_of(facts->product->b.dtype)->block_length);
    return (int)round_up(divide_up(k, divide_up(k, longest)), grain);
}

static int dot_run(const struct facts *facts, enum staging staging)
{
    const int64_t bytes = facts->extent.m == 1 ? SINGLE_ROW_BYTES : DOT_ROW_BYTES;
    return even_run(facts, shift_down(bytes, staged_size(facts->kernels, staging)));
}

static enum access panel_access(const struct facts *facts)
{
    return facts->product->b.packed ? ACCESS_PACKED : ACCESS_COPY;
}

static tile_kernel *tile_on_reals(const struct facts *facts)
{
    const struct product_kernels *const kernels = facts->kernels->product;
    return is_reproducible(facts) ? kernels->fused_tile : kernels->tile[STORED_REAL];
}

static tile_kernel *tile_on(const struct facts *facts, enum storage storage)
{
    return storage == STORED_REAL ? tile_on_reals(facts) : facts->kernels->product->tile[storage];
}

static struct method copying_to_reals(const struct facts *facts, copy_kernel *gather, copy_kernel *convert)
{
    return (struct method){.access = panel_access(facts),
                           .run = RUN,
                           .height = facts->kernels->product->tile_rows,
                           .step = 1,
                           .on_copy = tile_on_reals(facts),
                           .gather = gather,
                           .convert = convert};
}

/* ---- Quantised weights ---- */

static struct method quantised_dot(const struct facts *facts, const struct quantised_kernels *kernels)
{
    return (struct method){.access = ACCESS_DOT,
                           .run = dot_run(facts, STAGE_REALS),
                           .height = kernels->dot_rows,
                           .step = kernels->dot_step,
                           .in_place = kernels->dot,
                           .quantise = kernels->quantise_for_dot};
}

static tile_kernel *kernel_on_codes(const struct facts *facts, const struct quantised_type *type,
                                    const struct quantised_kernels *kernels, bool in_integers)
{
    const struct two_row_kernels *const two_rows = facts->set->two_rows;
    if (facts->extent.m == 1 && kernels->row)
        return kernels->row;
    if (in_integers && two_rows)
        return type->decoder ? two_rows->on_strips : two_rows->tuned[facts->product->b.dtype];
    return kernels->tile;
}

static struct method on_codes(const struct facts *facts, const struct quantised_type *type,
                              const struct quantised_kernels *kernels, quantise_kernel *quantise)
{
    const bool packed = facts->product->b.packed;
    tile_kernel *const kernel = kernel_on_codes(facts, type, kernels, quantise != NULL);
    return (struct method){.access = panel_access(facts),
                           .run = RUN,
                           .height = kernels->tile_rows,
                           .step = kernels->tile_step,
                           .in_place = packed ? kernel : NULL,
                           .on_copy = kernel,
                           .gather = packed ? NULL : type->gather,
                           .quantise = quantise,
                           .decoder = type->decoder};
}

/* A packed panel cannot be narrowed to fit, so with little room it is not expanded. */
static bool has_room_for_reals(const struct facts *facts, int64_t scratch)
{
    const int64_t column_bytes = copy_depth(RUN, facts->extent.k) * facts->kernels->real_size;
    return !facts->product->b.packed || column_bytes <= room_for_a_column(facts->kernels, scratch);
}

static struct method choose_for_quantised(const struct facts *facts, int64_t scratch)
{
    const struct operand *const b = &facts->product->b;
    const struct quantised_type *const type = quantised_type_in(facts->kernels->product, b->dtype);
    if (!type)
        return copying_to_reals(facts, NULL,
                                has_blocks(b->dtype) ? facts->kernels->product->decode
                                                     : facts->kernels->elements.load);

    const struct integer_kernels *const integer =
        facts->product->map.flags & OPS_FAST_MATH ? facts->set->integer : NULL;
    const struct quantised_kernels *const kernels = !integer        ? &type->widening
                                                    : type->decoder ? integer->in_strips[b->dtype]
                                                                    : integer->tuned[b->dtype];
    if (kernels->dot && !b->packed && b->stride[ROW] == 1 && facts->extent.m <= MOST_DECODING_ROWS &&
        !is_reproducible(facts))
        return quantised_dot(facts, kernels);
    if (!integer && facts->extent.m > MOST_DECODING_ROWS && has_room_for_reals(facts, scratch))
        return copying_to_reals(facts, b->packed ? NULL : type->gather, type->expand);
    return on_codes(facts, type, kernels, integer ? integer->quantise : NULL);
}

/* ---- Floating-point weights ---- */

/* Whether one instruction may multiply pairs of a by pairs of b. Rounding a gains nothing where reading b is
 * the limit. */
static bool has_both_in_pairs(const struct facts *facts)
{
    const struct product *const product = facts->product;
    const bool may_round =
        product->map.flags & OPS_FAST_MATH && facts->origin == MATRIX && facts->extent.m > FEW_ROWS;
    return product->b.dtype == OPS_BF16 &&
           (may_round || (product->a.dtype == OPS_BF16 && product->a.stride[COLUMN] == 1)) &&
           facts->set->pairs && !is_reproducible(facts);
}

bool opsi_suits_matrix_unit(const struct facts *facts)
{
    const struct operand *const b = &facts->product->b;
    return facts->set->matrix && has_both_in_pairs(facts) && facts->extent.k >= MATRIX_DEPTH &&
           (b->packed || facts->extent.m >= (b->stride[ROW] == 1 ? LEAST_MATRIX_ROWS : MATRIX_ROWS));
}

static struct method on_matrix_unit(const struct facts *facts, int64_t scratch)
{
    const bool packed = facts->product->b.packed;
    return (struct method){.access = panel_access(facts),
                           .staging = STAGE_FOR_MATRIX_UNIT,
                           .run = packed && scratch >= FULL_SCRATCH / 2 ? even_run(facts, LONG_RUN) : RUN,
                           .height = MATRIX_ROWS,
                           .step = 2,
                           .in_place = packed ? facts->set->matrix->tile : NULL,
                           .on_copy = facts->set->matrix->tile,
                           .convert = packed ? NULL : facts->set->pairs->load};
}

static struct method on_pairs(const struct facts *facts)
{
    const struct pair_kernels *const pairs = facts->set->pairs;
    const bool packed = facts->product->b.packed && packs_in_pairs(facts->set, OPS_BF16);
    return (struct method){.access = panel_access(facts),
                           .staging = STAGE_PAIRS,
                           .run = RUN,
                           .height = facts->kernels->product->tile_rows,
                           .step = 2,
                           .in_place = packed ? pairs->tile : NULL,
                           .on_copy = pairs->tile,
                           .convert = packed ? NULL : pairs->load};
}

static struct method on_packed(const struct facts *facts, tile_kernel *kernel, int step)
{
    return (struct method){.access = ACCESS_PACKED,
                           .run = RUN,
                           .height = facts->kernels->product->tile_rows,
                           .step = step,
                           .in_place = kernel};
}

/* With a shorter k, summing across lanes would cost more than a transpose. */
static bool suits_dot(const struct facts *facts)
{
    const int64_t m = facts->extent.m;
    return facts->product->b.stride[ROW] == 1 && m <= MOST_DOT_ROWS &&
           2 * facts->extent.k >= m * facts->kernels->lanes && !is_reproducible(facts);
}

static struct method dot(const struct facts *facts, enum storage storage, bool pairs)
{
    const struct kernels *const kernels = facts->kernels;
    const enum staging staging = pairs ? STAGE_PAIRS : STAGE_REALS;
    return (struct method){.access = ACCESS_DOT,
                           .staging = staging,
                           .run = dot_run(facts, staging),
                           .height = kernels->product->dot_rows,
                           .step = pairs ? 2 * kernels->lanes : kernels->lanes,
                           .in_place = pairs ? facts->set->pairs->dot : kernels->product->dot[storage]};
}

/* A sweep does not prefetch, so it suits weights that are in a cache or that the processor fetches itself. */
static bool suits_sweep(const struct facts *facts)
{
    return facts->product->b.stride[COLUMN] == 1 && facts->extent.m == 1 &&
           facts->weight_bytes > SMALL_BYTES &&
           (facts->tuning->follows_streams || has_cached_weights(facts)) && !is_reproducible(facts);
}

static struct method sweep(tile_kernel *kernel)
{
    return (struct method){.access = ACCESS_SWEEP, .run = RUN, .height = 1, .step = 1, .in_place = kernel};
}

/* Pairs, and the long runs of OPS_REPRODUCIBLE, both make a copy pay as soon as a second tile uses it. */
static bool suits_skinny(const struct facts *facts, bool pairs)
{
    const int most = pairs || is_reproducible(facts) ? facts->kernels->product->tile_rows : MOST_SKINNY_ROWS;
    return facts->product->b.stride[COLUMN] == 1 && facts->extent.m <= most;
}

/* A run's rows of b are as many streams, and memory follows only a few. But each run costs a trip through the
 * sums, so runs grow with the rows of a, and are longest where memory is not the limit. */
static int skinny_run(const struct facts *facts)
{
    enum { FOR_FEW_ROWS = 16, FOR_SOME_ROWS = 32, FOR_ARITHMETIC = 64 };
    if (is_reproducible(facts))
        return RUN;
    if (facts->extent.m > 2 * FEW_ROWS || has_cached_weights(facts))
        return FOR_ARITHMETIC;
    return facts->extent.m > FEW_ROWS ? FOR_SOME_ROWS : FOR_FEW_ROWS;
}

/* Kernels read whole vectors, so a last panel that ends inside one is copied. */
static struct method skinny(const struct facts *facts, enum storage storage)
{
    return (struct method){.access = ACCESS_SKINNY,
                           .run = skinny_run(facts),
                           .height = facts->kernels->product->tile_rows,
                           .step = 1,
                           .in_place = tile_on(facts, storage),
                           .on_copy = tile_on_reals(facts),
                           .convert = facts->kernels->elements.load};
}

static struct method choose(const struct facts *facts, int64_t scratch)
{
    const struct product_kernels *const kernels = facts->kernels->product;
    const struct operand *const b = &facts->product->b;
    if (facts->origin != MATRIX && !b->packed)
        return copying_to_reals(facts, NULL, facts->kernels->elements.load);
    if (is_quantised(b->dtype))
        return choose_for_quantised(facts, scratch);
    if (opsi_suits_matrix_unit(facts))
        return on_matrix_unit(facts, scratch);

    const enum storage storage = storage_of(b->dtype);
    const bool pairs =
        has_both_in_pairs(facts) && (!facts->tuning->slow_pairs || facts->extent.m <= FEW_ROWS);
    if (!b->packed) {
        if (kernels->dot[storage] && suits_dot(facts))
            return dot(facts, storage, pairs);
        if (kernels->sweep[storage] && suits_sweep(facts))
            return sweep(kernels->sweep[storage]);
        if (kernels->tile[storage] && suits_skinny(facts, pairs))
            return skinny(facts, storage);
    }
    const bool in_pairs = packs_in_pairs(facts->set, b->dtype);
    if (pairs && (in_pairs || !b->packed || facts->extent.m > MOST_DECODING_ROWS))
        return on_pairs(facts);
    if (b->packed && in_pairs)
        return on_packed(facts, facts->set->pairs->widening_tile, 2);
    const bool widens_once = storage != STORED_REAL && facts->tuning->slow_widening &&
                             facts->extent.m >= LEAST_WIDENED_ROWS && has_room_for_reals(facts, scratch);
    if (b->packed && kernels->tile[storage] && !widens_once)
        return on_packed(facts, tile_on(facts, storage), 1);
    return copying_to_reals(facts, NULL, facts->kernels->elements.load);
}

/* That gives the same bits as the kernel on reals. It has no low tiles. */
static void stage_by_address(struct method *method, const struct facts *facts)
{
    tile_kernel *const addressed = facts->kernels->product->addressed_tile;
    tile_kernel **const kernel = method->in_place ? &method->in_place : &method->on_copy;
    if (addressed && *kernel == tile_on_reals(facts) && facts->extent.m >= method->height) {
        *kernel = addressed;
        method->staging = STAGE_ADDRESSES;
    }
}

void opsi_choose_method(struct method *restrict method, const struct facts *facts, int64_t scratch)
{
    *method = choose(facts, scratch);
    if (facts->origin == ADDRESSABLE_WINDOWS)
        stage_by_address(method, facts);
}
