/* Recognises a chat template by its string literals, and writes turns as it would. */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#include "text/chat.h"

#include "text/unicode.h"

#include <stdlib.h>
#include <time.h>

struct chat_format {
    const char *user, *assistant; /* what starts a turn */
    const char *end, *after_end;
    bool trims;
    /* Returns false for a template that only resembles the format. */
    bool (*read_opening)(struct buffer *opening, const char *template);
};

/* ---- Reading Jinja ---- */

/* With \n as a new line, and with no carriage returns, which Jinja drops. Other escapes stay. */
static struct buffer with_new_lines(struct span template)
{
    struct buffer result = {0};
    for (size_t i = 0; i < template.size; i++) {
        if (template.at[i] == '\\' && i + 1 < template.size) {
            i++;
            append(&result, template.at[i] == 'n' ? span_of("\n") : slice(template, i - 1, i + 1));
        } else if (template.at[i] != '\r') {
            append(&result, slice(template, i, i + 1));
        }
    }
    return result;
}

static bool is_quote(char character)
{
    return character == '\'' || character == '"';
}

/* Appends the string that opens at `quote`. Returns what follows it, or NULL if it cannot be read. */
static const char *append_literal(struct buffer *buffer, const char *quote)
{
    if (!is_quote(*quote))
        return NULL;
    const char *at = quote + 1;
    for (; *at != *quote; at++) {
        if (!*at || (*at == '\\' && !is_quote(*++at)))
            return NULL;
        append(buffer, (struct span){at, 1});
    }
    return at + 1;
}

/* The opening quote of the next string that starts so, or NULL. */
static const char *literal_starting(const char *template, const char *start)
{
    for (const char *at = template; *at && (at = strstr(at + 1, start));)
        if (is_quote(at[-1]))
            return at - 1;
    return NULL;
}

static bool append_literal_after(struct buffer *buffer, const char *template, const char *code)
{
    const char *const found = strstr(template, code);
    return found && append_literal(buffer, found + strlen(code));
}

/* ---- The formats ---- */

static bool read_chatml_opening(struct buffer *opening, const char *template)
{
    /* A template with one of these builds its opening in code, or changes the messages. */
    static const char *const unknown[] = {"bos_token",     "strftime_now",   "system_message",
                                          "system_prompt", "default_system", "trim"};
    for (size_t i = 0; i < sizeof unknown / sizeof *unknown; i++)
        if (strstr(template, unknown[i]))
            return false;

    /* The default system message is the one that is written out in full. */
    static const char system[] = "<|im_start|>system\n";
    for (const char *at = template; (at = literal_starting(at, system));) {
        at = append_literal(opening, at);
        if (!at || opening->size > strlen(system))
            return at && strstr(contents(opening).at, "<|im_end|>\n");
        opening->size = 0;
    }
    return !literal_starting(template, "You are "); /* a default that is put together from parts */
}

/* Llama 3.2 writes today's date, and 3.1 a fixed one. */
static bool append_date(struct buffer *buffer, const char *template)
{
    if (!strstr(template, "strftime_now"))
        return append_literal_after(buffer, template, "date_string = ");
    const time_t now = time(NULL);
    struct tm today;
    char date[32];
    if (!strstr(template, "strftime_now(\"%d %b %Y\")") || !localtime_r(&now, &today))
        return false;
    append(buffer, (struct span){date, strftime(date, sizeof date, "%d %b %Y", &today)});
    return true;
}

static bool read_llama3_opening(struct buffer *opening, const char *template)
{
    if (!strstr(template, "bos_token") || !strstr(template, "trim"))
        return false;
    append_string(opening, "<|begin_of_text|>");
    const char *const knowledge = literal_starting(template, "Cutting Knowledge Date: ");
    if (!knowledge) /* Llama 3.0 */
        return !strstr(template, "system");
    append_string(opening, "<|start_header_id|>system<|end_header_id|>\n\n");
    if (!append_literal(opening, knowledge) || !strstr(template, "system_message = \"\""))
        return false;
    append_string(opening, "Today Date: ");
    const bool is_dated = append_date(opening, template);
    append_string(opening, "\n\n<|eot_id|>");
    return is_dated;
}

static const struct chat_format formats[] = {
    {"<|im_start|>user\n", "<|im_start|>assistant\n", "<|im_end|>", "\n", false, read_chatml_opening},
    {"<|start_header_id|>user<|end_header_id|>\n\n", "<|start_header_id|>assistant<|end_header_id|>\n\n",
     "<|eot_id|>", "", true, read_llama3_opening},
};

/* The start of the reply is the last thing that a template writes. Qwen3's goes on, but only when asked. */
static bool read_reply(struct buffer *reply, const char *template, const struct chat_format *format)
{
    const char *rest = NULL;
    for (const char *at = template; (at = literal_starting(at, format->assistant)); at = rest) {
        reply->size = 0;
        rest = append_literal(reply, at);
        if (!rest)
            return false;
    }
    return rest && (!strpbrk(rest, "'\"") ||
                    (strstr(rest, "enable_thinking is defined and enable_thinking is false") &&
                     !strstr(rest, "else")));
}

struct chat recognise_chat(struct span template)
{
    struct chat chat = {.has_template = true};
    struct buffer source = with_new_lines(template);
    const char *const text = contents(&source).at;
    for (size_t i = 0; i < sizeof formats / sizeof *formats && !chat.format; i++) {
        chat.opening.size = 0;
        if (strstr(text, formats[i].end) && read_reply(&chat.reply, text, &formats[i]) &&
            formats[i].read_opening(&chat.opening, text))
            chat.format = &formats[i];
    }
    free(source.at);
    require_utf8(contents(&chat.opening), "the opening of the chat template");
    require_utf8(contents(&chat.reply), "the end of the chat template");
    return chat;
}

void chat_free(struct chat *chat)
{
    free(chat->opening.at);
    free(chat->reply.at);
}

/* ---- Writing ---- */

const char *end_of_turn(const struct chat *chat)
{
    return chat->format ? chat->format->end : "";
}

/* Jinja's trim is Python's, which also takes ASCII's four separators. */
static bool is_python_space(int32_t character)
{
    return is_white_space(character) || (character >= 0x1c && character <= 0x1f);
}

static void append_end(const struct chat_format *format, struct buffer *buffer)
{
    append_string(buffer, format->end);
    append_string(buffer, format->after_end);
}

void append_turn(const struct chat *chat, struct buffer *buffer, struct span message, bool is_first)
{
    const struct chat_format *const format = chat->format;
    if (!format)
        fail("%s; use --raw to give it the text as it is",
             chat->has_template
                 ? "the model's chat template is not one that is known here (ChatML or Llama 3)"
                 : "the model has no chat template");
    if (is_first)
        append(buffer, contents(&chat->opening));
    else
        append_end(format, buffer);
    append_string(buffer, format->user);
    append(buffer, format->trims
                       ? without_trailing(without_leading(message, is_python_space), is_python_space)
                       : message);
    append_end(format, buffer);
    append(buffer, contents(&chat->reply));
}
