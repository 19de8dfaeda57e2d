/* Byte-level BPE, with the ids of the `tokenizers` package. A failure ends the program, naming the cause. */
#ifndef EXAMPLES_TEXT_TOKENIZER_H
#define EXAMPLES_TEXT_TOKENIZER_H

#include "text/ids.h"

#include <ops_file.h>
#include <stdbool.h>

struct tokenizer;

/* From a Hugging Face folder, or from the metadata of a GGUF file, which may be closed afterwards. */
struct tokenizer *tokenizer_from_folder(const char *folder);
struct tokenizer *tokenizer_from_gguf(const ops_file *file, const char *path);
void tokenizer_free(struct tokenizer *tokenizer);

/* Appends the ids of a whole text, with what the model expects before one, such as Llama 3's first token. */
void tokenize(const struct tokenizer *tokenizer, struct ids *ids, const char *text, size_t size);

/* Appends a user's message and the start of the reply, as the model's chat template writes them. A message
 * that is not the first also closes the reply before it, whose ending token is not among the ids so far. */
void tokenize_message(const struct tokenizer *tokenizer, struct ids *ids, const char *text, size_t size,
                      bool is_first);

/* The bytes of a token, which may be a part of a character. A control token or an unused id has none. */
const char *token_text(const struct tokenizer *tokenizer, int32_t id, size_t *size);

/* Whether the model has finished when it picks this. */
bool ends_text(const struct tokenizer *tokenizer, int32_t id);

#endif
