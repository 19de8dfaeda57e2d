/* Reads and checks the values of a config.json. */
#include "common/config.h"

#include "common/program.h"

#include <float.h>
#include <string.h>

enum { LARGEST_SIZE = 1 << 24 };

static const cJSON *item_of(struct config config, const char *key, cJSON_bool (*is_kind)(const cJSON *),
                            const char *kind)
{
    const cJSON *const item = cJSON_GetObjectItemCaseSensitive(config.json, key);
    if (!item || cJSON_IsNull(item))
        return NULL;
    if (!is_kind(item))
        fail("%s: %s is not %s", config.path, key, kind);
    return item;
}

struct config config_part(struct config config, const char *key)
{
    return (struct config){config.path, item_of(config, key, cJSON_IsObject, "an object")};
}

const char *config_text(struct config config, const char *key, const char *otherwise)
{
    const cJSON *const item = item_of(config, key, cJSON_IsString, "a string");
    return item ? item->valuestring : otherwise;
}

void config_expect(struct config config, const char *key, const char *text)
{
    const char *const found = config_text(config, key, text);
    if (strcmp(found, text) != 0)
        fail("%s has the %s '%s'; only '%s' can run", config.path, key, found, text);
}

bool config_flag(struct config config, const char *key)
{
    return cJSON_IsTrue(item_of(config, key, cJSON_IsBool, "true or false"));
}

double config_real(struct config config, const char *key, double otherwise)
{
    const cJSON *const item = item_of(config, key, cJSON_IsNumber, "a number");
    if (!item && otherwise == REQUIRED)
        fail("%s has no %s", config.path, key);
    return item ? checked_real(config.path, key, item->valuedouble) : otherwise;
}

int64_t config_size(struct config config, const char *key, int64_t otherwise)
{
    return checked_size(config.path, key, config_real(config, key, (double)otherwise));
}

double checked_real(const char *path, const char *key, double value)
{
    if (!(value > 0 && value <= FLT_MAX))
        fail("%s: %s is %g; it must be a positive number", path, key, value);
    return value;
}

int64_t checked_size(const char *path, const char *key, double value)
{
    if (!(value >= 1 && value <= LARGEST_SIZE) || value != (double)(int64_t)value)
        fail("%s: %s is %g; it must be a whole number from 1 to %d", path, key, value, LARGEST_SIZE);
    return (int64_t)value;
}
