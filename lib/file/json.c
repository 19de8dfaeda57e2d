/* What cJSON needs around it: a bound on its tree, and a cause for its failures. */
#include "file/json.h"

#include <errno.h>

/* A value of two bytes costs cJSON eighty, so they are counted first. It would also cut a string at a zero.
 */
static ops_status survey(const char *text, size_t size)
{
    int values = 0;
    bool in_string = false;
    for (size_t i = 0; i < size; i++) {
        if (text[i] == 0 || (size - i >= 6 && text[i] == '\\' && memcmp(text + i, "\\u0000", 6) == 0))
            return bad_file("its JSON has a zero character in it");
        if (text[i] == '"')
            in_string = !in_string;
        else if (in_string)
            i += text[i] == '\\';
        else
            values += text[i] == ',' || text[i] == '[' || text[i] == '{';
    }
    if (values > MAX_JSON_VALUES)
        return fail(OPS_ERR_UNSUPPORTED, "its JSON passes the limit of %d values", MAX_JSON_VALUES);
    return OPS_OK;
}

ops_status opsi_file_parse_json(cJSON **object, const struct part *part, size_t start, size_t size)
{
    const char *const text = part->mapping.bytes + start;
    if (size > MAX_JSON_BYTES)
        return fail(OPS_ERR_UNSUPPORTED, "its %zu bytes of JSON pass the limit of %d MiB", size,
                    MAX_JSON_BYTES >> 20);
    TRY(survey(text, size));
    while (size > 0 && strchr(" \t\r\n", text[size - 1]))
        size--;
    /* This also keeps cJSON before 1.7.18 from reading past a final comma. */
    if (size == 0 || text[size - 1] != '}')
        return bad_file("its JSON stops short at byte %zu: the file is truncated or damaged", start + size);
    const char *end = text;
    errno = 0;
    *object = cJSON_ParseWithLengthOpts(text, size, &end, false);
    if (*object && end == text + size)
        return OPS_OK;
    if (!*object && errno == ENOMEM)
        return fail(OPS_ERR_MEMORY, "there is no memory to parse its %zu bytes of JSON", size);
    cJSON_Delete(*object);
    return bad_file("its JSON is wrong at byte %td: the file is truncated or damaged",
                    end - part->mapping.bytes);
}
