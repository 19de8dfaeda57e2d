/* Takes messages, and streams the replies. */
#include "jobs.h"

#include "common/lines.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct conversation {
    struct decoder *decoder;
    const struct tokenizer *tokenizer;
    const struct options *options;
    struct ids unfed; /* what the model has yet to see */
};

static void print_token(const struct conversation *c, int32_t id, bool is_first)
{
    size_t size;
    const char *const text = token_text(c->tokenizer, id, &size);
    if (c->options->ids)
        printf(is_first ? "%d" : " %d", id);
    else
        fwrite(text, 1, size, stdout);
    flush_output();
}

static void catch_up(struct conversation *c)
{
    feed(c->decoder, c->unfed.at, c->unfed.count);
    c->unfed.count = 0;
}

static void take_message(struct conversation *c, const char *text, size_t size)
{
    const size_t first = c->unfed.count;
    const int64_t context = c->decoder->model->context;
    if (c->options->raw)
        tokenize(c->tokenizer, &c->unfed, text, size);
    else
        tokenize_message(c->tokenizer, &c->unfed, text, size, c->decoder->length == 0);
    if (c->unfed.count == 0)
        fail("the prompt is empty, so there is nothing to continue");
    if (c->decoder->length + (int64_t)c->unfed.count > context)
        fail(
            "the context is full: the text so far has %lld tokens, and there is room for %lld; see --context",
            (long long)c->decoder->length + (long long)c->unfed.count, (long long)context);
    for (size_t i = first; c->options->ids && i < c->unfed.count; i++)
        printf(i + 1 < c->unfed.count ? "%d " : "%d\n", c->unfed.at[i]);
}

static void report_speed(size_t prompt, double prompt_time, int64_t made, double later_time)
{
    fprintf(stderr, "%zu tokens read in %.1f ms, %lld written", prompt, prompt_time, (long long)made);
    if (made > 1)
        fprintf(stderr, " at %.1f a second", 1e3 * (double)(made - 1) / later_time);
    fputc('\n', stderr);
}

/* A token is fed only when its successor is wanted, and one that ends the reply never is. */
static void reply(struct conversation *c, const char *text, size_t size)
{
    struct decoder *const decoder = c->decoder;
    take_message(c, text, size);
    const size_t prompt = c->unfed.count;
    const double start = milliseconds();
    catch_up(c);
    must(ops_sync(&decoder->model->device.ctx));
    const double read = milliseconds();

    int64_t made = 0;
    bool ended = false;
    while (!ended && made < c->options->most_tokens &&
           decoder->length + (int64_t)c->unfed.count < decoder->model->context) {
        catch_up(c);
        const int32_t id = choose(decoder);
        print_token(c, id, made++ == 0);
        ended = ends_text(c->tokenizer, id);
        if (!ended)
            append_id(&c->unfed, id);
    }
    putchar('\n');
    flush_output();
    report_speed(prompt, read - start, made, milliseconds() - read);
    if (decoder->watcher) /* which is to see the whole text */
        catch_up(c);
    if (!ended && made < c->options->most_tokens)
        fail("the context of %lld tokens is full; see --context", (long long)decoder->model->context);
}

void converse(struct decoder *decoder, const struct tokenizer *tokenizer, const struct options *options)
{
    struct conversation c = {decoder, tokenizer, options, {0}};
    struct lines lines = {.stream = stdin, .name = "standard input"};
    if (options->prompt)
        reply(&c, options->prompt, strlen(options->prompt));
    while (!options->prompt) {
        if (isatty(STDIN_FILENO))
            fputs("> ", stderr);
        if (!next_line(&lines))
            break;
        if (options->raw) { /* each line is a text of its own */
            decoder->length = 0;
            c.unfed.count = 0;
        }
        if (lines.size > 0)
            reply(&c, lines.text, lines.size);
    }
    if (!options->prompt && isatty(STDIN_FILENO))
        fputc('\n', stderr);
    free(lines.buffer);
    free(c.unfed.at);
}
