/* Splits text into words, on PCRE2. */
#include "text/splitter.h"

#include <stdbool.h>
#include <stdlib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct message {
    char text[128];
};

static struct message message_of(int error)
{
    struct message message;
    pcre2_get_error_message(error, (PCRE2_UCHAR *)message.text, sizeof message.text);
    return message;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Whether the two libraries may read this part of a pattern differently: \h, \w and \b, anchors, sets within
 * sets, {,3}, {1,3}+ and the option m. */
static bool is_ambiguous(const char *at, bool in_set)
{
    if (*at == '\\')
        return at[1] && strchr("bBhHNQRvVwWX", at[1]);
    if (in_set)
        return *at == '[' || starts_with(at, "&&");
    if (*at == '{')
        return at[1] == ',' || starts_with(at + strspn(at, "{,0123456789"), "}+");
    return *at == '^' || *at == '$' || starts_with(at, "(?m");
}

static struct buffer translated(const char *pattern, const char *path)
{
    struct buffer result = {0};
    bool in_set = false;
    for (const char *at = pattern; *at;) {
        const size_t size = at[0] == '\\' && at[1] ? 2 : 1;
        if (is_ambiguous(at, in_set))
            fail("%s: the pre-tokenizer's pattern is not supported at '%s'", path, at);
        if (starts_with(at, "\\s")) /* PCRE2's own takes in U+180E */
            append_string(&result, "\\p{White_Space}");
        else if (starts_with(at, "\\S"))
            append_string(&result, "\\P{White_Space}");
        else
            append(&result, (struct span){at, size});
        in_set = *at == '[' || (in_set && *at != ']');
        at += size;
    }
    return result;
}

void splitter_add(struct splitter *splitter, const char *pattern, const char *path)
{
    if (splitter->count == MOST_PATTERNS)
        fail("%s: the pre-tokenizer has more than %d steps", path, MOST_PATTERNS);
    struct buffer source = translated(pattern, path);
    int error;
    PCRE2_SIZE offset;
    pcre2_code *const code =
        pcre2_compile((PCRE2_SPTR)contents(&source).at, source.size,
                      PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &error, &offset, NULL);
    free(source.at);
    if (!code)
        fail("%s: the pre-tokenizer's pattern '%s' does not compile: %s", path, pattern,
             message_of(error).text);
    splitter->patterns[splitter->count++] = code;
    uint32_t matches_empty;
    pcre2_pattern_info(code, PCRE2_INFO_MATCHEMPTY, &matches_empty);
    if (matches_empty)
        fail("%s: the pre-tokenizer's pattern '%s' can match an empty text", path, pattern);
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE); /* where this fails, the interpreter runs */
}

void splitter_free(struct splitter *splitter)
{
    for (size_t i = 0; i < splitter->count; i++)
        pcre2_code_free(splitter->patterns[i]);
}

struct search {
    const struct splitter *splitter;
    pcre2_match_data *match;
    pcre2_match_context *limits;
    void (*take)(void *taker, struct span word);
    void *taker;
};

/* NOLINTNEXTLINE(misc-no-recursion): a level for each pattern */
static void split_from(const struct search *search, size_t step, struct span text)
{
    if (step == search->splitter->count) {
        if (text.size)
            search->take(search->taker, text);
        return;
    }
    for (size_t done = 0; done < text.size;) {
        /* Checking the UTF-8 again for each word would take quadratic time. */
        const int status = pcre2_match(search->splitter->patterns[step], (PCRE2_SPTR)text.at, text.size, done,
                                       PCRE2_NO_UTF_CHECK, search->match, search->limits);
        if (status < 0 && status != PCRE2_ERROR_NOMATCH)
            fail("cannot split the text into words: %s", message_of(status).text);
        const PCRE2_SIZE *const found = pcre2_get_ovector_pointer(search->match);
        const size_t start = status < 0 ? text.size : found[0], end = status < 0 ? text.size : found[1];
        split_from(search, step + 1, slice(text, done, start));
        split_from(search, step + 1, slice(text, start, end));
        done = end;
    }
}

void split(const struct splitter *splitter, struct span text, void (*take)(void *taker, struct span word),
           void *taker)
{
    const struct search search = {splitter, pcre2_match_data_create(1, NULL),
                                  pcre2_match_context_create(NULL), take, taker};
    if (!search.match || !search.limits)
        fail("there is no memory to split the text into words");
    pcre2_set_match_limit(search.limits,
                          UINT32_MAX); /* each character of a run of spaces counts towards it */
    split_from(&search, 0, text);
    pcre2_match_context_free(search.limits);
    pcre2_match_data_free(search.match);
}
