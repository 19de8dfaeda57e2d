/* The characters of UTF-8 text, and its normal forms, on utf8proc. */
#include "text/unicode.h"

#include "text/ids.h"

#include <stdlib.h>
#include <utf8proc.h>

static utf8proc_ssize_t decode(struct span text, size_t offset, int32_t *character)
{
    return utf8proc_iterate((const uint8_t *)text.at + offset, (utf8proc_ssize_t)(text.size - offset),
                            character);
}

void require_utf8(struct span text, const char *name)
{
    for (size_t offset = 0; offset < text.size;) {
        int32_t character;
        const utf8proc_ssize_t size = decode(text, offset, &character);
        if (size < 0)
            fail("%s is not UTF-8: see byte %zu, which is 0x%02x", name, offset, (uint8_t)text.at[offset]);
        offset += (size_t)size;
    }
}

int32_t next_character(struct span text, size_t *offset)
{
    int32_t character;
    *offset += (size_t)decode(text, *offset, &character);
    return character;
}

int32_t previous_character(struct span text, size_t *offset)
{
    int32_t character;
    while (decode(text, --*offset, &character) < 0)
        continue;
    return character;
}

void append_character(struct buffer *buffer, int32_t character)
{
    uint8_t bytes[4];
    const utf8proc_ssize_t size = utf8proc_encode_char(character, bytes);
    append(buffer, (struct span){(const char *)bytes, (size_t)size});
}

bool is_white_space(int32_t character)
{
    const utf8proc_category_t category = utf8proc_category(character);
    return (character >= '\t' && character <= '\r') || character == 0x85 ||
           (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

struct span without_leading(struct span text, bool (*is_unwanted)(int32_t))
{
    size_t start = 0;
    for (size_t next = 0; next < text.size && is_unwanted(next_character(text, &next));)
        start = next;
    return slice(text, start, text.size);
}

struct span without_trailing(struct span text, bool (*is_unwanted)(int32_t))
{
    for (size_t last = text.size; last > 0 && is_unwanted(previous_character(text, &last));)
        text.size = last;
    return text;
}

/* ---- Normal forms. utf8proc_map would take quadratic time to order a long run of marks. ---- */

struct mark {
    int32_t character;
    size_t position;
};

static int combining_class(int32_t character)
{
    return utf8proc_get_property(character)->combining_class;
}

static int in_canonical_order(const void *first, const void *second)
{
    const struct mark *const a = first, *const b = second;
    const int difference = combining_class(a->character) - combining_class(b->character);
    return difference ? difference : (a->position > b->position) - (a->position < b->position);
}

static void order_marks(int32_t *characters, size_t count)
{
    struct mark *const marks = zeroed(count, sizeof *marks);
    for (size_t i = 0; i < count; i++)
        marks[i] = (struct mark){characters[i], i};
    qsort(marks, count, sizeof *marks, in_canonical_order);
    for (size_t i = 0; i < count; i++)
        characters[i] = marks[i].character;
    free(marks);
}

static struct ids decomposed(struct span text)
{
    enum { MOST_PARTS = 4 }; /* of a canonical decomposition */
    struct ids characters = {0};
    for (size_t offset = 0; offset < text.size;) {
        int32_t parts[MOST_PARTS];
        const utf8proc_ssize_t count = utf8proc_decompose_char(next_character(text, &offset), parts,
                                                               MOST_PARTS, UTF8PROC_DECOMPOSE, NULL);
        for (utf8proc_ssize_t i = 0; i < count && i < MOST_PARTS; i++)
            append_id(&characters, parts[i]);
    }
    for (size_t start = 0, end; start < characters.count; start = end + 1) {
        for (end = start; end < characters.count && combining_class(characters.at[end]);)
            end++;
        if (end - start > 1)
            order_marks(characters.at + start, end - start);
    }
    return characters;
}

void append_nfd(struct buffer *buffer, struct span text)
{
    const struct ids characters = decomposed(text);
    for (size_t i = 0; i < characters.count; i++)
        append_character(buffer, characters.at[i]);
    free(characters.at);
}

void append_nfc(struct buffer *buffer, struct span text)
{
    /* utf8proc 2.8 loses this vowel after a Hangul syllable, so it is made to start a part of its own. */
    enum { JUNGSEONG_O_YAE = 0x11a7 };
    const struct ids characters = decomposed(text);
    for (size_t start = 0, end; start < characters.count; start = end) {
        for (end = start + 1; end < characters.count && characters.at[end] != JUNGSEONG_O_YAE;)
            end++;
        int32_t *const part = characters.at + start;
        const utf8proc_ssize_t count = utf8proc_normalize_utf32(part, (utf8proc_ssize_t)(end - start),
                                                                UTF8PROC_COMPOSE | UTF8PROC_STABLE);
        for (utf8proc_ssize_t i = 0; i < count; i++)
            append_character(buffer, part[i]);
    }
    free(characters.at);
}
