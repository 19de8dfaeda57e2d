/* Top k. Vectors pass over what cannot beat the worst of the best k so far. A few of those are a sorted list
 * on the stack. More are a heap in the output's own indices, with the worst at its root, and a heapsort ends
 * the row: that takes no memory, and n log k steps at worst.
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

/* The first element from `at` on that beats the bar, or `count`. v_max lets a NaN in x through. */
static int next_above(real bar, const real *x, int at, int count)
{
    if (bar != bar)
        return count;
    while (at + LANES <= count && v_all(v_equal(v_max(v_set(bar), v_load(x + at)), v_set(bar))))
        at += LANES;
    while (at < count && x[at] <= bar)
        at++;
    return at;
}

__attribute__((noinline)) static void put_result(const struct patch *patch, ptrdiff_t row, ptrdiff_t place,
                                                 struct candidate chosen)
{
    const struct view *const values = &patch->in[ROW_VALUES];
    store_integer(patch->out.dtype, view_at(patch->out, row, place).data, chosen.index);
    if (values->data)
        opsi_store_element(values->dtype, view_at(*values, row, place).data, (widest_real)chosen.value);
}

static void choose_in_heap(const struct patch *patch, ptrdiff_t row, ptrdiff_t k, real buffer[PART])
{
    struct heap heap = {view_at(patch->out, row, 0), view_at(patch->in[ROW_X], row, 0), k};
    for (ptrdiff_t place = k - 1; place >= 0; place--) {
        put_index(&heap, place, place);
        sift_down(&heap, place, candidate_at(&heap, place));
    }
    for (ptrdiff_t first = k; first < patch->columns; first += PART) {
        const int count = part_length(patch->columns, first);
        const real *const x = read_part(&heap.x, first, count, buffer);
        for (int at = 0; (at = next_above(candidate_at(&heap, 0).value, x, at, count)) < count; at++)
            sift_down(&heap, 0, (struct candidate){first + at, x[at]});
    }
    while (heap.size-- > 0) {
        const struct candidate worst = candidate_at(&heap, 0);
        sift_down(&heap, 0, candidate_at(&heap, heap.size));
        put_result(patch, row, heap.size, worst);
    }
}

enum { MOST_LISTED = 64 };

static void choose_in_list(const struct patch *patch, ptrdiff_t row, int k, real buffer[PART])
{
    const struct view line = view_at(patch->in[ROW_X], row, 0);
    struct candidate best[MOST_LISTED];
    int listed = 0;
    for (ptrdiff_t first = 0; first < patch->columns; first += PART) {
        const int count = part_length(patch->columns, first);
        const real *const x = read_part(&line, first, count, buffer);
        for (int at = 0; (at = listed < k ? at : next_above(best[k - 1].value, x, at, count)) < count; at++) {
            int place = listed < k ? listed++ : k - 1;
            for (; place > 0 && !(x[at] <= best[place - 1].value) &&
                   best[place - 1].value == best[place - 1].value;
                 place--)
                best[place] = best[place - 1];
            best[place] = (struct candidate){first + at, x[at]};
        }
    }
    for (int place = 0; place < listed; place++)
        put_result(patch, row, place, best[place]);
}

static void top_k_rows(const struct rows *rows, const struct patch *patch)
{
    _Alignas(vec) real buffer[PART];
    for (ptrdiff_t row = 0; row < patch->rows; row++)
        if (rows->top.k <= MOST_LISTED)
            choose_in_list(patch, row, (int)rows->top.k, buffer);
        else
            choose_in_heap(patch, row, (ptrdiff_t)rows->top.k, buffer);
}
