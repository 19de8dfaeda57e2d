/* Byte-pair encoding. A word is a linked list of tokens, and a heap holds the pairs that a rule could join.
 */
#include "text/merges.h"

#include <stdbool.h>
#include <stdlib.h>

/* ---- The rules, in a hash table ---- */

struct merge {
    int32_t left, right, joined;
    uint32_t rank; /* from 1; a free slot has 0 */
};

struct merges new_merges(size_t count)
{
    const size_t slot_count = count + count / 2 + 1;
    return (struct merges){zeroed(slot_count, sizeof(struct merge)), slot_count, 0};
}

/* The slot that holds the pair, or the free one that would. */
static struct merge *slot_for(const struct merges *merges, int32_t left, int32_t right)
{
    const uint64_t pair = (uint64_t)(uint32_t)left << 32 | (uint32_t)right;
    const uint64_t hash = pair * 0x9e3779b97f4a7c15U >> 32;
    for (size_t i = (size_t)(hash * merges->slot_count >> 32);; i = i + 1 < merges->slot_count ? i + 1 : 0) {
        struct merge *const slot = &merges->slots[i];
        if (!slot->rank || (slot->left == left && slot->right == right))
            return slot;
    }
}

void merges_add(struct merges *merges, int32_t left, int32_t right, int32_t joined)
{
    *slot_for(merges, left, right) = (struct merge){left, right, joined, ++merges->count};
}

/* ---- A binary heap of pairs ---- */

struct pair {
    const struct merge *merge;
    size_t left; /* the position of its first token */
};

struct heap {
    struct pair *at;
    size_t count;
};

static bool is_earlier(struct pair a, struct pair b)
{
    return a.merge == b.merge ? a.left < b.left : a.merge->rank < b.merge->rank;
}

static void push(struct heap *heap, struct pair pair)
{
    size_t i = heap->count++;
    for (; i && is_earlier(pair, heap->at[(i - 1) / 2]); i = (i - 1) / 2)
        heap->at[i] = heap->at[(i - 1) / 2];
    heap->at[i] = pair;
}

static struct pair pop(struct heap *heap)
{
    const struct pair earliest = heap->at[0], last = heap->at[--heap->count];
    size_t i = 0;
    for (size_t child; (child = 2 * i + 1) < heap->count; i = child) {
        if (child + 1 < heap->count && is_earlier(heap->at[child + 1], heap->at[child]))
            child++;
        if (!is_earlier(heap->at[child], last))
            break;
        heap->at[i] = heap->at[child];
    }
    heap->at[i] = last;
    return earliest;
}

/* ---- A word ---- */

enum { GONE = -1 }; /* the id of either end of the list, and of a token that has joined the one before */

struct link {
    int32_t id;
    size_t previous, next;
};

static void offer(struct heap *heap, const struct merges *merges, const struct link *word, size_t left)
{
    const struct merge *const merge = slot_for(merges, word[left].id, word[word[left].next].id);
    if (merge->rank)
        push(heap, (struct pair){merge, left});
}

void merges_apply(const struct merges *merges, struct ids *ids, size_t first)
{
    const size_t count = ids->count - first;
    if (count < 2)
        return;
    struct link *const word = resized(NULL, count + 2, sizeof *word);
    word[0] = word[count + 1] = (struct link){GONE, count, 1};
    for (size_t i = 1; i <= count; i++)
        word[i] = (struct link){ids->at[first + i - 1], i - 1, i + 1};

    /* Each join takes one pair and offers at most two. */
    struct heap heap = {resized(NULL, 2 * count, sizeof *heap.at), 0};
    for (size_t i = 1; i < count; i++)
        offer(&heap, merges, word, i);
    while (heap.count) {
        const struct pair pair = pop(&heap);
        struct link *const left = &word[pair.left], *const right = &word[left->next];
        if (left->id != pair.merge->left || right->id != pair.merge->right)
            continue; /* one of the two has been joined since */
        left->id = pair.merge->joined;
        left->next = right->next;
        word[right->next].previous = pair.left;
        right->id = GONE;
        offer(&heap, merges, word, left->previous);
        offer(&heap, merges, word, pair.left);
    }

    ids->count = first;
    for (size_t i = 1; i <= count; i = word[i].next)
        append_id(ids, word[i].id);
    free(heap.at);
    free(word);
}
