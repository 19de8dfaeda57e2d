/* Digests, saves and scores logits. */
#include "tally.h"

#include "common/program.h"

#include <errno.h>
#include <math.h>
#include <string.h>

/* FNV-1a, a word at a time. Adding 0 clears the sign of a zero, which libops does not promise. */
static void add_to_digest(struct tally *tally, const float *logits, int64_t vocabulary)
{
    for (int64_t id = 0; id < vocabulary; id++) {
        const float logit = logits[id] + 0.0F;
        uint32_t bits;
        memcpy(&bits, &logit, sizeof bits);
        tally->digest = (tally->digest ^ bits) * UINT64_C(0x100000001B3);
    }
}

static double surprise_at(const float *logits, int64_t vocabulary, int32_t id)
{
    float largest = logits[0];
    for (int64_t i = 1; i < vocabulary; i++)
        largest = logits[i] > largest ? logits[i] : largest;
    double total = 0;
    for (int64_t i = 0; i < vocabulary; i++)
        total += expf(logits[i] - largest);
    return log(total) + largest - logits[id];
}

static void watch(struct watcher *watcher, const float *logits, int64_t vocabulary, int64_t place)
{
    struct tally *const tally = (struct tally *)watcher;
    add_to_digest(tally, logits, vocabulary);
    if (tally->stream &&
        fwrite(logits, sizeof *logits, (size_t)vocabulary, tally->stream) != (size_t)vocabulary)
        fail("%s: %s", tally->path, strerror(errno));
    if (tally->text && place + 1 < tally->text_length) {
        tally->surprise += surprise_at(logits, vocabulary, tally->text[place + 1]);
        tally->scored++;
    }
}

void tally_open(struct tally *tally, const char *path)
{
    *tally = (struct tally){.watcher = {watch}, .digest = UINT64_C(0xCBF29CE484222325), .path = path};
    if (path && !(tally->stream = fopen(path, "wb")))
        fail("%s: %s", path, strerror(errno));
}

void tally_close(struct tally *tally)
{
    if (tally->stream && fclose(tally->stream) != 0)
        fail("%s: %s", tally->path, strerror(errno));
}
