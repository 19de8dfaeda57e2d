/* Turns a photo into the network's input. */
#include "inputs.h"

#include <errno.h>
#include <limits.h>
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* From the model's card. The input is this fraction of the photo's shorter side. */
static const float crop = 0.95F;

/* The caller gives the result to stbi_image_free. */
static stbi_uc *decode(const struct file *file, int *width, int *height)
{
    if (file->size > INT_MAX)
        fail("%s is too large for a photo", file->path.text);
    /* stb reads other formats too, but takes a truncated one for whole. */
    if (strncmp(file->bytes, "\xFF\xD8", 2) != 0 && strncmp(file->bytes, "\x89PNG", 4) != 0)
        fail("%s is not a JPEG or PNG image", file->path.text);
    errno = 0; /* stb gives no reason for some failed allocations */
    stbi_uc *const photo =
        stbi_load_from_memory((const stbi_uc *)file->bytes, (int)file->size, width, height, NULL, COLOURS);
    if (photo)
        return photo;
    if (errno == ENOMEM)
        fail_for_memory(file);
    const char *const reason = stbi_failure_reason();
    if (reason && strstr(reason, "large"))
        fail("%s has too many pixels to decode; scale it down", file->path.text);
    fail("%s is truncated, damaged or in a coding that stb lacks (%s)", file->path.text,
         reason ? reason : "no reason given");
}

static void scale_centre(const struct file *file, unsigned char square[SIDE][SIDE][COLOURS])
{
    int width, height;
    stbi_uc *const photo = decode(file, &width, &height);
    const float side = crop * (float)(width < height ? width : height);
    const float across = side / (float)width / 2, down = side / (float)height / 2;
    if (!stbir_resize_region(photo, width, height, 0, square, SIDE, SIDE, 0, STBIR_TYPE_UINT8, COLOURS,
                             STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP, STBIR_EDGE_CLAMP,
                             STBIR_FILTER_CATMULLROM, STBIR_FILTER_CATMULLROM, STBIR_COLORSPACE_LINEAR, NULL,
                             0.5F - across, 0.5F - down, 0.5F + across, 0.5F + down))
        fail_for_memory(file);
    stbi_image_free(photo);
}

void read_photo(const char *path, unsigned char pixels[SIDE][SIDE][COLOURS])
{
    static const struct turn {
        bool swap, flip_rows, flip_columns;
    } turns[ORIENTATIONS] = {{0, 0, 0}, {0, 0, 1}, {0, 1, 1}, {0, 1, 0},
                             {1, 0, 0}, {1, 1, 0}, {1, 1, 1}, {1, 0, 1}};
    static unsigned char square[SIDE][SIDE][COLOURS];
    struct file file;
    read_file(&file, NULL, path);
    scale_centre(&file, square);
    const struct turn turn = turns[orientation_of(&file) - UPRIGHT];
    free(file.bytes);
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) {
            const int row = turn.swap ? x : y, column = turn.swap ? y : x;
            const unsigned char *const pixel =
                square[turn.flip_rows ? SIDE - 1 - row : row][turn.flip_columns ? SIDE - 1 - column : column];
            memcpy(pixels[y][x], pixel, COLOURS);
        }
}
