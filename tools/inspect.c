/* opstool inspect: lists a model file's tensors and metadata. */
#include "config.h"

#include "commands.h"
#include "usage.h"

#include <inttypes.h>
#include <locale.h>
#include <ops_file.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

enum { NAME_COLUMNS = 48, SHOWN_VALUES = 6, SHOWN_BYTES = 64 };

/* A file must not be able to drive the terminal. Ends with the character that reaches the limit, and returns
 * the bytes that it took. */
static size_t print_escaped(const char *text, size_t size, size_t limit)
{
    size_t done = 0;
    while (done < size && done < limit) {
        wchar_t character;
        const size_t length = mbrtowc(&character, text + done, size - done, &(mbstate_t){0});
        if (text[done] == '"' || text[done] == '\\') {
            printf("\\%c", text[done++]);
        } else if (length >= 1 && length <= size - done && iswprint((wint_t)character)) {
            fwrite(text + done, 1, length, stdout);
            done += length;
        } else {
            printf("\\x%02x", (unsigned char)text[done++]);
        }
    }
    return done;
}

static void print_name(const char *name)
{
    const size_t length = strlen(name);
    fputs("  ", stdout);
    print_escaped(name, length, length);
    printf("%*s", length < NAME_COLUMNS ? NAME_COLUMNS - (int)length : 1, "");
}

static void print_value(const ops_file *file, const char *key, int64_t index)
{
    const char *text;
    size_t size;
    int64_t integer;
    double real;
    if (ops_file_string(file, key, index, &text, &size) == OPS_OK) {
        putchar('"');
        if (print_escaped(text, size, SHOWN_BYTES) < size)
            printf("\"... (%zu bytes)", size);
        else
            putchar('"');
    } else if (ops_file_integer(file, key, index, &integer) == OPS_OK) {
        printf("%" PRId64, integer);
    } else if (ops_file_real(file, key, index, &real) == OPS_OK) {
        printf("%.7g", real);
    } else {
        fputs("[...]", stdout);
    }
}

static void print_values(const ops_file *file, const char *key)
{
    const int64_t length = ops_file_length(file, key);
    fputs(length == 1 ? "" : "[", stdout);
    for (int64_t i = 0; i < length && i < SHOWN_VALUES; i++) {
        fputs(i ? ", " : "", stdout);
        print_value(file, key, i);
    }
    if (length > SHOWN_VALUES)
        printf(", ...] (%" PRId64 " values)\n", length);
    else
        puts(length == 1 ? "" : "]");
}

int inspect_command(int argc, char **argv)
{
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    next_option(argc, argv, options);
    if (argc - optind != 1)
        quit(EXIT_USAGE, "inspect takes one file; see opstool --help");
    ops_file *file;
    const ops_status status = ops_file_open(&file, argv[optind]);
    if (status != OPS_OK)
        quit(exit_status_for(status), "%s", ops_last_error());

    setlocale(LC_CTYPE, "");
    printf("keys: %" PRId64 "\n", ops_file_key_count(file));
    for (int64_t i = 0; i < ops_file_key_count(file); i++) {
        print_name(ops_file_key(file, i));
        print_values(file, ops_file_key(file, i));
    }
    printf("tensors: %" PRId64 "\n", ops_file_count(file));
    for (int64_t i = 0; i < ops_file_count(file); i++) {
        print_name(ops_file_name(file, i));
        puts(ops_file_describe(file, i));
    }
    ops_file_close(file);
    return EXIT_SUCCESS;
}
