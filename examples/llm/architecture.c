/* Reads an architecture from config.json, or from the metadata of a GGUF file. */
#include "architecture.h"

#include "common/config.h"
#include "common/program.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const double default_rope_base = 10000;

static void check_name(const char *path, const char *name)
{
    if (strcmp(name, "llama") != 0 && strcmp(name, "qwen2") != 0 && strcmp(name, "qwen3") != 0)
        fail("%s is of the architecture '%s'; only llama, qwen2 and qwen3 can run", path, name);
}

/* In f32, as the models were trained. */
static void set_frequencies(struct architecture *a, const char *path, double base)
{
    if (a->heads % a->kv_heads != 0 || a->head_size % 2 != 0 || a->head_size == 0)
        fail("%s has %lld heads of size %lld for %lld key-value heads, which cannot be", path,
             (long long)a->heads, (long long)a->head_size, (long long)a->kv_heads);
    a->frequencies = zeroed((size_t)a->head_size / 2, sizeof *a->frequencies);
    for (int64_t pair = 0; pair < a->head_size / 2; pair++)
        a->frequencies[pair] = 1 / (float)pow(base, (float)(2 * pair) / (float)a->head_size);
}

static void slow_down(struct architecture *a, double factor)
{
    for (int64_t pair = 0; pair < a->head_size / 2; pair++)
        a->frequencies[pair] /= (float)factor;
}

/* ---- config.json ---- */

/* Llama 3 slows the pairs that turned little in training, keeps those that turned often, and blends between.
 */
static void scale_as_llama3(struct architecture *a, struct config rope)
{
    const double factor = config_real(rope, "factor", REQUIRED);
    const double few = config_real(rope, "low_freq_factor", REQUIRED);
    const double many = config_real(rope, "high_freq_factor", REQUIRED);
    const double places = config_real(rope, "original_max_position_embeddings", REQUIRED);
    for (int64_t pair = 0; pair < a->head_size / 2; pair++) {
        const double turns = places * a->frequencies[pair] / (2 * acos(-1));
        const double kept = fmin(fmax((turns - few) / (many - few), 0), 1);
        a->frequencies[pair] = (float)(a->frequencies[pair] * (kept + (1 - kept) / factor));
    }
}

/* transformers 5 keeps all of this under one key. */
static void read_rope(struct architecture *a, struct config config)
{
    struct config rope = config_part(config, "rope_scaling");
    if (!rope.json)
        rope = config_part(config, "rope_parameters");
    set_frequencies(a, config.path,
                    config_real(rope, "rope_theta", config_real(config, "rope_theta", default_rope_base)));
    if (config_real(rope, "partial_rotary_factor", config_real(config, "partial_rotary_factor", 1)) != 1)
        fail("%s has a partial_rotary_factor; only whole heads are turned", config.path);
    const char *const type = config_text(rope, "rope_type", config_text(rope, "type", "default"));
    if (strcmp(type, "llama3") == 0)
        scale_as_llama3(a, rope);
    else if (strcmp(type, "linear") == 0)
        slow_down(a, config_real(rope, "factor", REQUIRED));
    else if (strcmp(type, "default") != 0)
        fail("%s has the rope scaling '%s'; only llama3 and linear can run", config.path, type);
}

struct architecture architecture_from_folder(const char *folder)
{
    const struct path path = path_in(folder, "config.json");
    cJSON *const json = read_json(NULL, path.text);
    const struct config config = {path.text, json};
    const char *const name = config_text(config, "model_type", "");
    check_name(path.text, name);
    config_expect(config, "hidden_act", "silu");
    if (config_flag(config, "use_sliding_window") || config_part(config, "quantization_config").json)
        fail("%s has %s, which cannot run", path.text,
             config_flag(config, "use_sliding_window") ? "use_sliding_window" : "a quantization_config");
    struct architecture a = {.norms_heads = strcmp(name, "qwen3") == 0,
                             .ties_head = config_flag(config, "tie_word_embeddings"),
                             .layers = config_size(config, "num_hidden_layers", REQUIRED),
                             .width = config_size(config, "hidden_size", REQUIRED),
                             .hidden = config_size(config, "intermediate_size", REQUIRED),
                             .heads = config_size(config, "num_attention_heads", REQUIRED),
                             .trained_context = config_size(config, "max_position_embeddings", REQUIRED),
                             .epsilon = config_real(config, "rms_norm_eps", 1e-6)};
    a.kv_heads = config_size(config, "num_key_value_heads", a.heads);
    a.head_size = config_size(config, "head_dim", a.norms_heads ? REQUIRED : a.width / a.heads);
    read_rope(&a, config);
    cJSON_Delete(json);
    return a;
}

/* ---- GGUF ---- */

enum { LONGEST_WORD = 64 };

struct metadata {
    const char *path;
    const ops_file *file;
    char prefix[LONGEST_WORD]; /* of the keys: the architecture's name */
};

struct key {
    char text[2 * LONGEST_WORD];
};

static struct key key_of(const struct metadata *metadata, const char *name)
{
    struct key key;
    snprintf(key.text, sizeof key.text, "%s.%s", metadata->prefix, name);
    return key;
}

static bool has_key(const struct metadata *metadata, const char *name)
{
    return ops_file_length(metadata->file, key_of(metadata, name).text) > 0;
}

static void read_word(const ops_file *file, const char *key, char word[LONGEST_WORD])
{
    const char *text;
    size_t size;
    must(ops_file_string(file, key, 0, &text, &size));
    snprintf(word, LONGEST_WORD, "%.*s", (int)(size < LONGEST_WORD ? size : LONGEST_WORD), text);
}

static double number_of(const struct metadata *metadata, const char *name, double otherwise)
{
    double value = otherwise;
    if (has_key(metadata, name) || otherwise == REQUIRED)
        must(ops_file_real(metadata->file, key_of(metadata, name).text, 0, &value));
    return value;
}

static double real_of(const struct metadata *metadata, const char *name, double otherwise)
{
    return checked_real(metadata->path, key_of(metadata, name).text, number_of(metadata, name, otherwise));
}

static int64_t size_of(const struct metadata *metadata, const char *name, int64_t otherwise)
{
    return checked_size(metadata->path, key_of(metadata, name).text,
                        number_of(metadata, name, (double)otherwise));
}

/* Any other value would make it another network. */
static void expect_default(const struct metadata *metadata, const char *name, double value)
{
    const double found = number_of(metadata, name, value);
    if (found != value)
        fail("%s: %s is %g; only %g can run", metadata->path, key_of(metadata, name).text, found, value);
}

/* A converter stores Llama 3's scaling as a divisor for each pair. */
static void scale_as_converted(struct architecture *a, const struct metadata *metadata,
                               struct checkpoint *checkpoint)
{
    char type[LONGEST_WORD] = "linear";
    if (has_key(metadata, "rope.scaling.type"))
        read_word(metadata->file, key_of(metadata, "rope.scaling.type").text, type);
    if (strcmp(type, "linear") != 0 && strcmp(type, "none") != 0)
        fail("%s has the rope scaling '%s'; only Llama 3's and linear can run", metadata->path, type);
    const double factor =
        number_of(metadata, "rope.scaling.factor", number_of(metadata, "rope.scale_linear", 0));
    if (strcmp(type, "linear") == 0 && factor != 0)
        slow_down(a, checked_real(metadata->path, "rope's factor", factor));
    if (!checkpoint_has(checkpoint, "rope_freqs.weight"))
        return;
    const ops_tensor divisors = checkpoint_view(checkpoint, "rope_freqs.weight", SIZES(a->head_size / 2));
    if (divisors.dtype != OPS_F32)
        fail("%s has rope_freqs.weight in %s, not f32", metadata->path, ops_dtype_name(divisors.dtype));
    for (int64_t pair = 0; pair < a->head_size / 2; pair++)
        a->frequencies[pair] /= ((const float *)divisors.data)[pair];
}

struct architecture architecture_from_gguf(struct checkpoint *checkpoint)
{
    struct metadata metadata = {checkpoint->path.text, checkpoint->file, ""};
    const struct metadata *const m = &metadata;
    if (ops_file_length(m->file, "general.architecture") == 0)
        fail("%s names no architecture; give a GGUF model, or a folder with config.json and the weights",
             m->path);
    read_word(m->file, "general.architecture", metadata.prefix);
    check_name(m->path, m->prefix);
    if (checkpoint_has(checkpoint, "blk.0.ffn_gate_inp.weight"))
        fail("%s is a mixture of experts, which cannot run", m->path);
    /* Converting a Llama reorders the rows of q and k, so that each pair are neighbours. */
    struct architecture a = {.is_gguf = true,
                             .norms_heads = strcmp(m->prefix, "qwen3") == 0,
                             .ties_head = !checkpoint_has(checkpoint, "output.weight"),
                             .pairing = strcmp(m->prefix, "llama") == 0 ? OPS_INTERLEAVED : 0,
                             .layers = size_of(m, "block_count", REQUIRED),
                             .width = size_of(m, "embedding_length", REQUIRED),
                             .hidden = size_of(m, "feed_forward_length", REQUIRED),
                             .heads = size_of(m, "attention.head_count", REQUIRED),
                             .trained_context = size_of(m, "context_length", REQUIRED),
                             .epsilon = real_of(m, "attention.layer_norm_rms_epsilon", REQUIRED)};
    a.kv_heads = size_of(m, "attention.head_count_kv", a.heads);
    a.head_size = size_of(m, "attention.key_length", a.width / a.heads);
    expect_default(m, "rope.dimension_count", (double)a.head_size);
    expect_default(m, "rope.scaling.attn_factor", 1);
    expect_default(m, "attention.causal", true);
    if (number_of(m, "attention.sliding_window", INFINITY) < (double)a.trained_context)
        expect_default(m, "attention.sliding_window", 0);
    set_frequencies(&a, m->path, real_of(m, "rope.freq_base", default_rope_base));
    scale_as_converted(&a, m, checkpoint);
    return a;
}
