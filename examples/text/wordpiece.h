/* BERT's tokenizer, with the ids of the `tokenizers` package. A failure ends the program, naming the cause.
 */
#ifndef EXAMPLES_TEXT_WORDPIECE_H
#define EXAMPLES_TEXT_WORDPIECE_H

#include "text/ids.h"

struct wordpiece;

/* From a Hugging Face folder's tokenizer.json. */
struct wordpiece *wordpiece_from_folder(const char *folder);
void wordpiece_free(struct wordpiece *wordpiece);

/* Appends [CLS], all the text's ids, and [SEP]. `name` is what a message calls the text, as in "line 3". */
void wordpiece_tokenize(const struct wordpiece *wordpiece, struct ids *ids, const char *text, size_t size,
                        const char *name);

#endif
