/* Prints a unit vector for each line of standard input, by a sentence-transformers BERT such as
 * all-MiniLM-L6-v2, on whichever device is there. */
#include "encoder.h"

#include "common/lines.h"
#include "text/wordpiece.h"

#include <err.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "usage: embed [--f16] [--bench] FOLDER < LINES\n"
    "  --f16    round the layers' weights and inputs to f16, which is faster on a GPU\n"
    "  --bench  time three batches, from ids on the host to vectors on the host\n";

/* So many lines are read at a time, and those of like lengths share a batch. */
enum { WINDOW = 256 };

struct text {
    size_t line, start, length; /* in the window, and in its ids */
};

struct window {
    struct text text[WINDOW];
    size_t count;
    struct ids ids;
    int32_t input[2 * BATCH_TOKENS];
    float *batch, *vectors; /* the second in the order of the lines */
};

/* A long line is cut short, as sentence-transformers would cut it. */
static void add_line(struct window *window, const struct encoder *encoder, const struct wordpiece *wordpiece,
                     const struct lines *lines)
{
    char name[32];
    snprintf(name, sizeof name, "line %zu", lines->number);
    struct ids *const ids = &window->ids;
    const size_t start = ids->count, longest = (size_t)encoder->longest;
    wordpiece_tokenize(wordpiece, ids, lines->text, lines->size, name);
    if (ids->count - start > longest) {
        warnx("%s has %zu tokens; the model reads %zu", name, ids->count - start, longest);
        ids->at[start + longest - 1] = ids->at[ids->count - 1];
        ids->count = start + longest;
    }
    for (size_t i = start; i < ids->count; i++)
        if (ids->at[i] >= encoder->vocabulary)
            fail("the tokenizer gave the id %d, but the model has %lld", ids->at[i],
                 (long long)encoder->vocabulary);
    window->text[window->count] = (struct text){window->count, start, ids->count - start};
    window->count++;
}

static int longer_first(const void *first, const void *second)
{
    const struct text *const a = first, *const b = second;
    return a->length != b->length ? (a->length < b->length) - (a->length > b->length)
                                  : (a->line > b->line) - (a->line < b->line);
}

/* Takes texts for as long as they fit, and need under a quarter of padding. Returns how many. */
static size_t encode_batch(struct window *window, struct encoder *encoder, size_t first)
{
    const struct text *const text = window->text + first;
    const size_t tokens = text->length, width = (size_t)encoder->width;
    size_t count = 1;
    while (first + count < window->count && (count + 1) * tokens <= BATCH_TOKENS &&
           4 * text[count].length > 3 * tokens)
        count++;
    memset(window->input, 0, count * tokens * sizeof *window->input);
    for (size_t i = 0; i < count; i++) {
        memcpy(window->input + i * tokens, window->ids.at + text[i].start, text[i].length * sizeof(int32_t));
        window->input[count * tokens + i] = (int32_t)text[i].length;
    }
    encode(encoder, window->batch, window->input, (int64_t)count, (int64_t)tokens);
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(window->batch[i * width]))
            fail("the weights are damaged%s: a vector holds %g",
                 encoder->dtype == OPS_F16 ? ", or too large for --f16" : "", window->batch[i * width]);
        memcpy(window->vectors + text[i].line * width, window->batch + i * width, width * sizeof(float));
    }
    return count;
}

static void print_window(struct window *window, struct encoder *encoder)
{
    const size_t width = (size_t)encoder->width;
    qsort(window->text, window->count, sizeof *window->text, longer_first);
    for (size_t done = 0; done < window->count;)
        done += encode_batch(window, encoder, done);
    for (size_t i = 0; i < window->count * width; i++)
        printf((i + 1) % width ? "%.8g " : "%.8g\n", window->vectors[i]);
    flush_output();
    window->count = window->ids.count = 0;
}

static void embed_lines(struct window *window, struct encoder *encoder, const char *folder)
{
    struct wordpiece *const wordpiece = wordpiece_from_folder(folder);
    struct lines lines = {.stream = stdin, .name = "standard input"};
    const size_t most = isatty(STDIN_FILENO) ? 1 : WINDOW;
    while (next_line(&lines)) {
        add_line(window, encoder, wordpiece, &lines);
        if (window->count == most)
            print_window(window, encoder);
    }
    print_window(window, encoder);
    free(lines.buffer);
    wordpiece_free(wordpiece);
}

static void print_times(struct window *window, struct encoder *encoder)
{
    enum { TURNS = 41 };
    static const int shapes[][2] = {{1, 16}, {1, 128}, {8, 256}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes && shapes[i][1] <= encoder->longest; i++) {
        const int texts = shapes[i][0], tokens = shapes[i][1];
        for (int at = 0; at < texts * (tokens + 1); at++)
            window->input[at] = at < texts * tokens ? (int32_t)((2000 + at) % encoder->vocabulary) : tokens;
        double times[TURNS];
        for (int turn = 0; turn < TURNS; turn++) {
            const double start = milliseconds();
            encode(encoder, window->batch, window->input, texts, tokens);
            times[turn] = milliseconds() - start;
        }
        printf("%d times %d tokens %.3f ms\n", texts, tokens, median_of(times, TURNS));
    }
}

int main(int argc, char **argv)
{
    int benches = 0, rounds = 0, option;
    const struct option options[] = {{"bench", no_argument, &benches, 1},
                                     {"f16", no_argument, &rounds, 1},
                                     {"help", no_argument, NULL, 'h'},
                                     {0}};
    do
        option = getopt_long(argc, argv, "h", options, NULL);
    while (option == 0);
    if (option != -1 || optind != argc - 1) {
        fputs(usage, option == 'h' ? stdout : stderr);
        flush_output();
        return option == 'h' ? EXIT_SUCCESS : EXIT_USAGE;
    }
    const char *const folder = argv[optind];
    static struct window window;
    struct encoder encoder;
    encoder_open(&encoder, folder, rounds ? OPS_F16 : OPS_F32);
    window.batch = zeroed(WINDOW * (size_t)encoder.width, sizeof(float));
    window.vectors = zeroed(WINDOW * (size_t)encoder.width, sizeof(float));
    if (benches)
        print_times(&window, &encoder);
    else
        embed_lines(&window, &encoder, folder);
    free(window.batch);
    free(window.vectors);
    free(window.ids.at);
    encoder_close(&encoder);
    flush_output();
    return EXIT_SUCCESS;
}
