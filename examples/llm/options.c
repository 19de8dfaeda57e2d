/* Reads the command line. */
#include "options.h"

#include "common/program.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
    "usage: llm [OPTION...] [--] MODEL [PROMPT]\n"
    "MODEL is a GGUF file or a Hugging Face folder. With no PROMPT, each line of input is a message.\n"
    "  -n N               end a reply after N tokens\n"
    "  --temperature T    0 takes the likeliest token (default 0.7)\n"
    "  --top-k K          choose among the K likeliest, or with 0 among all (default 40)\n"
    "  --seed N           for those choices (default 0)\n"
    "  --raw              continue the text, with no chat template\n"
    "  --ids              print the prompt's token ids, and on a second line the new ones\n"
    "  --exact            round nothing to 16 or 8 bits\n"
    "  --reproducible     the same bits on every device; prints a digest of all the logits\n"
    "  --context N        the most tokens in all (default: the model's, up to 8192)\n"
    "  --batch N          the most tokens that are fed at once (default 512)\n"
    "  --logits FILE      write the logits after every token, as raw f32\n"
    "  --perplexity FILE  print the model's perplexity on a text\n"
    "  --bench            time a prompt and two tokens; needs no tokenizer\n";

static _Noreturn void refuse_arguments(void)
{
    fputs(usage, stderr);
    exit(EXIT_USAGE);
}

static double temperature_in(const char *text)
{
    char *end;
    const double value = strtod(text, &end);
    if (end == text || *end || !(value >= 0) || isinf(value))
        fail("--temperature is '%s'; it takes a number from 0 up, such as 0.7", text);
    return value;
}

static void set_option(struct options *options, int letter, const char *value)
{
    switch (letter) {
    case 'n': options->most_tokens = integer_in("-n", value, 0, INT32_MAX); break;
    case 't': options->sampling.temperature = temperature_in(value); break;
    case 'k': options->sampling.top_k = integer_in("--top-k", value, 0, INT32_MAX); break;
    case 's': options->sampling.seed = (uint64_t)integer_in("--seed", value, 0, INT64_MAX); break;
    case 'c': options->context = integer_in("--context", value, 2, INT32_MAX); break;
    case 'b': options->batch = integer_in("--batch", value, 1, INT32_MAX); break;
    case 'l': options->logits = value; break;
    case 'p': options->perplexity = value; break;
    case 'r': options->raw = true; break;
    case 'i': options->ids = true; break;
    case 'e': options->exact = true; break;
    case 'R': options->reproducible = true; break;
    case 'B': options->bench = true; break;
    case 'h':
        fputs(usage, stdout);
        flush_output();
        exit(EXIT_SUCCESS);
    default: refuse_arguments();
    }
}

struct options read_options(int argc, char **argv)
{
    static const struct option known[] = {{"temperature", required_argument, NULL, 't'},
                                          {"top-k", required_argument, NULL, 'k'},
                                          {"seed", required_argument, NULL, 's'},
                                          {"context", required_argument, NULL, 'c'},
                                          {"batch", required_argument, NULL, 'b'},
                                          {"logits", required_argument, NULL, 'l'},
                                          {"perplexity", required_argument, NULL, 'p'},
                                          {"raw", no_argument, NULL, 'r'},
                                          {"ids", no_argument, NULL, 'i'},
                                          {"exact", no_argument, NULL, 'e'},
                                          {"reproducible", no_argument, NULL, 'R'},
                                          {"bench", no_argument, NULL, 'B'},
                                          {"help", no_argument, NULL, 'h'},
                                          {NULL, 0, NULL, 0}};
    struct options options = {
        .most_tokens = INT64_MAX, .batch = 512, .sampling = {.temperature = 0.7, .top_k = 40}};
    for (int letter; (letter = getopt_long(argc, argv, "n:h", known, NULL)) != -1;)
        set_option(&options, letter, optarg);
    if (argc - optind != 1 && argc - optind != 2)
        refuse_arguments();
    options.model = argv[optind];
    options.prompt = argv[optind + 1];
    if ((options.prompt != NULL) + (options.perplexity != NULL) + options.bench > 1)
        fail("a prompt, --perplexity and --bench are three jobs; give one");
    if (options.bench && (options.context || options.logits))
        fail("--bench takes no %s", options.logits ? "--logits" : "--context");
    return options;
}
