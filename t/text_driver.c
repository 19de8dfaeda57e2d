/* Runs the examples' tokenizers for the Python tests:  text_driver ACTION MODEL
 *
 * MODEL is a folder or a GGUF file. Standard input is a series of texts, each after a line with its size in
 * bytes, and each gets a line of numbers. The actions `text`, `first`, `later` and `wordpiece` print its ids.
 * For `token` the text is an id: it prints whether that is an ending, and then the token's bytes. */
#include "common/files.h"
#include "text/tokenizer.h"
#include "text/wordpiece.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct tokenizer *load(const char *model)
{
    if (exists(path_in(model, ".").text))
        return tokenizer_from_folder(model);
    ops_file *file;
    must(ops_file_open(&file, model));
    struct tokenizer *const tokenizer = tokenizer_from_gguf(file, model);
    ops_file_close(file);
    return tokenizer;
}

/* No zero follows it, so that a sanitizer sees a read past its end. */
static char *next_text(size_t *size)
{
    char line[32];
    if (!fgets(line, sizeof line, stdin))
        return NULL;
    *size = strtoul(line, NULL, 10);
    char *const text = zeroed(*size, 1);
    if (fread(text, 1, *size, stdin) != *size)
        fail("the input is truncated");
    return text;
}

static void describe_token(const struct tokenizer *tokenizer, struct ids *numbers, const char *text,
                           size_t size)
{
    char digits[16];
    snprintf(digits, sizeof digits, "%.*s", (int)size, text);
    const int32_t id = (int32_t)integer_in("the id", digits, INT32_MIN, INT32_MAX);
    append_id(numbers, ends_text(tokenizer, id));
    const char *const bytes = token_text(tokenizer, id, &size);
    for (size_t i = 0; i < size; i++)
        append_id(numbers, (uint8_t)bytes[i]);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        fail("usage: text_driver text|first|later|token|wordpiece MODEL");
    const char *const action = argv[1];
    struct wordpiece *const wordpiece =
        strcmp(action, "wordpiece") == 0 ? wordpiece_from_folder(argv[2]) : NULL;
    struct tokenizer *const tokenizer = wordpiece ? NULL : load(argv[2]);
    size_t size;
    for (char *text; (text = next_text(&size)); free(text)) {
        struct ids numbers = {0};
        if (wordpiece)
            wordpiece_tokenize(wordpiece, &numbers, text, size, "the line");
        else if (strcmp(action, "text") == 0)
            tokenize(tokenizer, &numbers, text, size);
        else if (strcmp(action, "token") == 0)
            describe_token(tokenizer, &numbers, text, size);
        else
            tokenize_message(tokenizer, &numbers, text, size, strcmp(action, "first") == 0);
        for (size_t i = 0; i < numbers.count; i++)
            printf("%d ", (int)numbers.at[i]);
        putchar('\n');
        free(numbers.at);
    }
    wordpiece_free(wordpiece);
    tokenizer_free(tokenizer);
    flush_output();
    return 0;
}
