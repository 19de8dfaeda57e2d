/* A hash table from the text of a token to a number, with linear probing. */
#include "text/vocabulary.h"

#include <stdlib.h>

struct vocabulary_slot {
    uint32_t start, size; /* in `texts`; a free slot has size 0 */
    int32_t id;
};

static uint32_t fnv1a(struct span text)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < text.size; i++)
        hash = (hash ^ (uint8_t)text.at[i]) * 16777619U;
    return hash;
}

/* The slot that holds the text, or the free one that would. */
static struct vocabulary_slot *slot_for(const struct vocabulary *vocabulary, struct span text)
{
    for (size_t i = fnv1a(text);; i++) {
        struct vocabulary_slot *const slot = &vocabulary->slots[i & (vocabulary->slot_count - 1)];
        if (!slot->size ||
            (slot->size == text.size && memcmp(vocabulary->texts.at + slot->start, text.at, text.size) == 0))
            return slot;
    }
}

static void grow(struct vocabulary *vocabulary)
{
    struct vocabulary_slot *const old = vocabulary->slots;
    const size_t old_count = vocabulary->slot_count;
    vocabulary->slot_count = old_count ? 2 * old_count : 64;
    vocabulary->slots = zeroed(vocabulary->slot_count, sizeof *old);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].size)
            *slot_for(vocabulary, (struct span){vocabulary->texts.at + old[i].start, old[i].size}) = old[i];
    free(old);
}

void vocabulary_add(struct vocabulary *vocabulary, struct span text, int32_t id)
{
    if (!text.size)
        return;
    if (text.size > UINT32_MAX - vocabulary->texts.size)
        fail("the vocabulary has over 4 GiB of text");
    const size_t start = vocabulary->texts.size;
    append(&vocabulary->texts, text);
    if (4 * vocabulary->count >= 3 * vocabulary->slot_count)
        grow(vocabulary);
    *slot_for(vocabulary, text) = (struct vocabulary_slot){(uint32_t)start, (uint32_t)text.size, id};
    vocabulary->count++;
    if (text.size > vocabulary->longest)
        vocabulary->longest = text.size;
}

int32_t vocabulary_find(const struct vocabulary *vocabulary, struct span text)
{
    if (!text.size || text.size > vocabulary->longest)
        return NO_TOKEN;
    const struct vocabulary_slot *const slot = slot_for(vocabulary, text);
    return slot->size ? slot->id : NO_TOKEN;
}

int32_t vocabulary_find_start(const struct vocabulary *vocabulary, struct span text, size_t shortest,
                              size_t *size)
{
    for (*size = text.size < vocabulary->longest ? text.size : vocabulary->longest; *size >= shortest;
         --*size) {
        const int32_t id = vocabulary_find(vocabulary, slice(text, 0, *size));
        if (id != NO_TOKEN)
            return id;
    }
    return NO_TOKEN;
}

void vocabulary_free(struct vocabulary *vocabulary)
{
    free(vocabulary->slots);
    free(vocabulary->texts.at);
}
