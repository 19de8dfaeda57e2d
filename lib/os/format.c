/* As much of snprintf as the library's messages need. */
#include "os/libc.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct output {
    char *text;
    size_t size, length; /* the length counts what does not fit, too */
};

static void put(struct output *output, const char *text, int most)
{
    for (; most > 0 && *text; most--, text++, output->length++)
        if (output->length + 1 < output->size)
            output->text[output->length] = *text;
}

static void put_number(struct output *output, const char *prefix, unsigned long long number, unsigned base)
{
    char digits[sizeof "18446744073709551615"], *first = digits + sizeof digits - 1;
    *first = '\0';
    do
        *--first = "0123456789abcdef"[number % base];
    while (number /= base);
    put(output, prefix, INT_MAX);
    put(output, first, INT_MAX);
}

/* Puts the conversion that follows a '%'; returns its last character. */
static const char *convert(struct output *output, const char *at, va_list *arguments)
{
    const bool marked = *at == '#';
    int most = INT_MAX;
    size_t width = sizeof(int);
    at += marked;
    if (*at == '.') {
        most = va_arg(*arguments, int);
        at += 2;
    }
    for (; *at == 'l' || *at == 'z'; at++)
        width = *at == 'z' ? sizeof(size_t) : at[-1] == 'l' ? sizeof(long long) : sizeof(long);

    if (*at == 's') {
        put(output, va_arg(*arguments, const char *), most);
    } else if (*at == 'c') {
        put(output, &(char){(char)va_arg(*arguments, int)}, 1);
    } else if (*at == 'p') {
        put_number(output, "0x", (uintptr_t)va_arg(*arguments, void *), 16);
    } else if (*at == 'd') {
        const long long number =
            width > sizeof(int) ? va_arg(*arguments, long long) : va_arg(*arguments, int);
        const unsigned long long bits = (unsigned long long)number;
        put_number(output, number < 0 ? "-" : "", number < 0 ? -bits : bits, 10);
    } else {
        const unsigned long long number =
            width > sizeof(int) ? va_arg(*arguments, unsigned long long) : va_arg(*arguments, unsigned);
        put_number(output, marked && number != 0 ? "0x" : "", number, *at == 'x' ? 16 : 10);
    }
    return at;
}

int opsi_format_list(char *text, size_t size, const char *format, va_list arguments)
{
    struct output output = {text, size, 0};
    va_list rest;
    va_copy(rest, arguments);
    for (const char *at = format; *at; at++)
        if (*at == '%')
            at = convert(&output, at + 1, &rest);
        else
            put(&output, at, 1);
    va_end(rest);
    if (size > 0)
        text[output.length < size ? output.length : size - 1] = '\0';
    return (int)output.length;
}

int opsi_format(char *text, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = opsi_format_list(text, size, format, arguments);
    va_end(arguments);
    return length;
}
