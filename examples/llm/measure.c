/* Measures a model's perplexity, and its speed. */
#include "jobs.h"

#include "common/lines.h"

#include <math.h>
#include <stdlib.h>

void print_perplexity(struct decoder *decoder, struct tally *tally, const struct tokenizer *tokenizer,
                      const char *path)
{
    size_t size;
    char *const text = read_text(path, &size);
    struct ids ids = {0};
    tokenize(tokenizer, &ids, text, size);
    free(text);
    if (ids.count < 2)
        fail("%s has %zu tokens; a perplexity takes at least 2", path, ids.count);
    const size_t context = (size_t)decoder->model->context;
    for (size_t start = 0; start < ids.count; start += context) {
        const size_t count = ids.count - start < context ? ids.count - start : context;
        tally->text = ids.at + start;
        tally->text_length = (int64_t)count;
        decoder->length = 0;
        feed(decoder, tally->text, count);
    }
    printf("perplexity %.4f over %lld tokens\n", exp(tally->surprise / (double)tally->scored),
           (long long)tally->scored);
    free(ids.at);
}

enum { PROMPT = 512, SHORT_TEXT = 128, MOST_TURNS = 128 };

/* With the choice of the next token, on the host. */
static double time_of(struct decoder *decoder, size_t count)
{
    int32_t ids[PROMPT];
    for (size_t i = 0; i < count; i++)
        ids[i] = (int32_t)((100 + (int64_t)i) % decoder->model->vocabulary);
    const double start = milliseconds();
    feed(decoder, ids, count);
    choose(decoder);
    return milliseconds() - start;
}

static double prompt_time(struct decoder *decoder, size_t turns)
{
    double times[MOST_TURNS];
    for (size_t i = 0; i < turns; i++) {
        decoder->length = 0;
        times[i] = time_of(decoder, PROMPT);
    }
    return median_of(times, turns);
}

static double token_time(struct decoder *decoder, int64_t after, size_t turns)
{
    double times[MOST_TURNS];
    for (decoder->length = 0; decoder->length < after;)
        time_of(decoder, after < PROMPT ? (size_t)after : PROMPT);
    for (size_t i = 0; i < turns; i++)
        times[i] = time_of(decoder, 1);
    return median_of(times, turns);
}

void print_times(struct decoder *decoder)
{
    const bool on_gpu = ops_handle_device(decoder->model->device.ctx.handle) == OPS_DEVICE_CUDA;
    const int long_text = on_gpu ? 4096 : 2048;
    const double prompt = prompt_time(decoder, on_gpu ? 7 : 3);
    const double early = token_time(decoder, SHORT_TEXT, on_gpu ? MOST_TURNS : 32);
    const double late = token_time(decoder, long_text, on_gpu ? MOST_TURNS : 16);
    printf("prompt of %d %.2f ms, token after %d %.3f ms, after %d %.3f ms\n", PROMPT, prompt, SHORT_TEXT,
           early, long_text, late);
}
