/* Runs a language model of the Llama, Qwen2 or Qwen3 architecture, on whichever device is there. */
#include "jobs.h"

#include <inttypes.h>
#include <stdlib.h>

static int64_t context_for(const struct options *options, int64_t trained)
{
    if (options->bench)
        return BENCH_CONTEXT;
    if (options->context > trained)
        fail("--context is %lld, but the model was made for %lld", (long long)options->context,
             (long long)trained);
    return options->context ? options->context : trained < DEFAULT_CONTEXT ? trained : DEFAULT_CONTEXT;
}

/* Returns the tokenizer, or NULL if the job needs none. */
static struct tokenizer *open_model(struct model *model, const struct options *options)
{
    const char *const path = options->model;
    struct tokenizer *tokenizer = NULL;
    struct checkpoint checkpoint;
    if (is_folder(path)) {
        model->architecture = architecture_from_folder(path);
        checkpoint_open(&checkpoint, path);
    } else {
        checkpoint_open(&checkpoint, path);
        model->architecture = architecture_from_gguf(&checkpoint);
    }
    if (!options->bench)
        tokenizer = model->architecture.is_gguf ? tokenizer_from_gguf(checkpoint.file, path)
                                                : tokenizer_from_folder(path);
    model->mode = options->reproducible ? OPS_REPRODUCIBLE : options->exact ? 0 : OPS_FAST_MATH;
    model->context = context_for(options, model->architecture.trained_context);
    model->batch = options->batch < model->context ? options->batch : model->context;
    model_load(model, &checkpoint);
    return tokenizer;
}

int main(int argc, char **argv)
{
    const struct options options = read_options(argc, argv);
    struct model model;
    struct tokenizer *const tokenizer = open_model(&model, &options);
    fprintf(stderr, "libops %s on %s\n", ops_version(), ops_handle_describe(model.device.ctx.handle));

    struct tally tally;
    struct decoder decoder;
    const bool tallies = !options.bench && (options.reproducible || options.logits || options.perplexity);
    tally_open(&tally, options.logits);
    decoder_open(&decoder, &model, options.sampling, tallies ? &tally.watcher : NULL);
    if (options.bench)
        print_times(&decoder);
    else if (options.perplexity)
        print_perplexity(&decoder, &tally, tokenizer, options.perplexity);
    else
        converse(&decoder, tokenizer, &options);
    if (tallies && options.reproducible)
        printf("digest of the logits: %016" PRIx64 "\n", tally.digest);

    decoder_close(&decoder);
    tally_close(&tally);
    if (tokenizer)
        tokenizer_free(tokenizer);
    model_close(&model);
    flush_output();
    return EXIT_SUCCESS;
}
