/* Top k. The output's own indices are a heap of the best k so far, with the worst of them at its root.
 * Vectors pass over what cannot beat that, and a heapsort ends the row. So it takes no memory, about n steps
 * for a small k, and n log k at worst.
 *
 * Parameters: a vocabulary, and elements/evaluate.h. */
#include "cpu/rows/kernels/parts.h"

struct heap {
    struct view indices, x;
    ptrdiff_t size;
};

struct candidate {
    ptrdiff_t index;
    real value;
};

/* Inlined, its switches on two types would be most of this kernel. */
__attribute__((noinline)) static struct candidate candidate_at(const struct heap *heap, ptrdiff_t place)
{
    const ptrdiff_t index =
        (ptrdiff_t)load_integer(heap->indices.dtype, view_at(heap->indices, 0, place).data);
    return (struct candidate){index, load_element(heap->x.dtype, view_at(heap->x, 0, index).data)};
}

static inline void put_index(const struct heap *heap, ptrdiff_t place, ptrdiff_t index)
{
    store_integer(heap->indices.dtype, view_at(heap->indices, 0, place).data, index);
}

/* NaN ranks highest, and a tie goes to the lower index. */
static inline bool ranks_below(struct candidate a, struct candidate b)
{
    if (a.value < b.value || a.value > b.value)
        return a.value < b.value;
    const bool a_is_nan = a.value != a.value, b_is_nan = b.value != b.value;
    return a_is_nan == b_is_nan ? a.index > b.index : b_is_nan;
}

/* Puts a candidate in this place, or as far below it as it belongs. */
static void sift_down(const struct heap *heap, ptrdiff_t place, struct candidate candidate)
{
    while (place < heap->size / 2) {
        ptrdiff_t child = 2 * place + 1;
        struct candidate worst = candidate_at(heap, child);
        if (child + 1 < heap->size) {
            const struct candidate sibling = candidate_at(heap, child + 1);
            if (ranks_below(sibling, worst)) {
                worst = sibling;
                child++;
            }
        }
        if (!ranks_below(worst, candidate))
            break;
        put_index(heap, place, worst.index);
        place = child;
    }
    put_index(heap, place, candidate.index);
}

/* Offers the heap a part of the row, which starts at index `first`. v_max lets a NaN in x through. */
static void offer_part(const struct heap *heap, const real *x, ptrdiff_t first, int count)
{
    real bar = candidate_at(heap, 0).value;
    for (int at = 0; at < count && bar == bar;) {
        while (at + LANES <= count && v_all(v_equal(v_max(v_set(bar), v_load(x + at)), v_set(bar))))
            at += LANES;
        for (const int end = smaller(at + LANES, count); at < end; at++)
            if (!(x[at] <= bar) && bar == bar) {
                sift_down(heap, 0, (struct candidate){first + at, x[at]});
                bar = candidate_at(heap, 0).value;
            }
    }
}

static void top_k_rows(const struct rows *rows, const struct patch *patch)
{
    const ptrdiff_t k = (ptrdiff_t)rows->top.k;
    _Alignas(vec) real buffer[PART];
    for (ptrdiff_t row = 0; row < patch->rows; row++) {
        struct heap heap = {view_at(patch->out, row, 0), view_at(patch->in[ROW_X], row, 0), k};
        for (ptrdiff_t place = k - 1; place >= 0; place--) {
            put_index(&heap, place, place);
            sift_down(&heap, place, candidate_at(&heap, place));
        }
        for (ptrdiff_t first = k; first < patch->columns; first += PART) {
            const int count = part_length(patch->columns, first);
            offer_part(&heap, read_part(&heap.x, first, count, buffer), first, count);
        }
        while (heap.size-- > 0) {
            const struct candidate worst = candidate_at(&heap, 0);
            sift_down(&heap, 0, candidate_at(&heap, heap.size));
            put_index(&heap, heap.size, worst.index);
            if (patch->in[ROW_VALUES].data) {
                const struct view value = view_at(patch->in[ROW_VALUES], row, heap.size);
                store_scattered(value, &worst.value, 1, 1);
            }
        }
    }
}
