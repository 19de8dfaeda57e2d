/* Finds a photo's Exif orientation. libexif reads the tag, but does not look in a PNG, nor past most JPEG
 * segments. */
#include "inputs.h"

#include <libexif/exif-data.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static const char exif_header[6] = "Exif\0";

struct bytes {
    const unsigned char *data;
    size_t size;
};

static bool has_exif_header(struct bytes bytes)
{
    return bytes.size >= sizeof exif_header && memcmp(bytes.data, exif_header, sizeof exif_header) == 0;
}

/* A segment is 0xFF, a marker, a length of two bytes that counts itself, and the contents. */
static struct bytes exif_of_jpeg(struct bytes file)
{
    enum { SIGNATURE = 2, HEAD = 4, START_OF_SCAN = 0xDA, APP1 = 0xE1 };
    for (size_t at = SIGNATURE; at + HEAD <= file.size;) {
        const unsigned char *const head = file.data + at;
        if (head[0] != 0xFF || head[1] == 0xFF) { /* padding */
            at++;
            continue;
        }
        const size_t length = exif_get_short(head + 2, EXIF_BYTE_ORDER_MOTOROLA);
        if (head[1] == START_OF_SCAN || length < 2 || length - 2 > file.size - at - HEAD)
            break;
        const struct bytes contents = {head + HEAD, length - 2};
        if (head[1] == APP1 && has_exif_header(contents))
            return contents;
        at += HEAD + contents.size;
    }
    return (struct bytes){0};
}

/* A chunk is a length of four bytes, a name of four, the contents and a checksum. */
static struct bytes exif_of_png(struct bytes file)
{
    enum { SIGNATURE = 8, HEAD = 8, CHECKSUM = 4 };
    for (size_t at = SIGNATURE; at + HEAD <= file.size;) {
        const unsigned char *const head = file.data + at;
        const struct bytes contents = {head + HEAD, exif_get_long(head, EXIF_BYTE_ORDER_MOTOROLA)};
        if (contents.size > file.size - at - HEAD)
            break;
        if (memcmp(head + 4, "eXIf", 4) == 0)
            return contents;
        at += HEAD + contents.size + CHECKSUM;
    }
    return (struct bytes){0};
}

/* libexif needs the header, which a PNG usually lacks. */
static ExifData *parse(struct bytes exif)
{
    const size_t added = has_exif_header(exif) ? 0 : sizeof exif_header;
    unsigned char *const whole = malloc(added + exif.size);
    if (!whole)
        return NULL;
    memcpy(whole, exif_header, added);
    memcpy(whole + added, exif.data, exif.size);
    ExifData *const tags = exif_data_new_from_data(whole, (unsigned)(added + exif.size));
    free(whole);
    return tags;
}

int orientation_of(const struct file *photo)
{
    const struct bytes file = {(const unsigned char *)photo->bytes, photo->size};
    const struct bytes exif = file.data[0] == 0xFF ? exif_of_jpeg(file) : exif_of_png(file);
    if (exif.size == 0)
        return UPRIGHT;
    ExifData *const tags = parse(exif);
    if (!tags)
        fail_for_memory(photo);
    const ExifEntry *const entry = exif_content_get_entry(tags->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    const int orientation =
        entry && entry->size >= 2 ? exif_get_short(entry->data, exif_data_get_byte_order(tags)) : UPRIGHT;
    exif_data_unref(tags);
    return orientation >= UPRIGHT && orientation <= ORIENTATIONS ? orientation : UPRIGHT;
}
