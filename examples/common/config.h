/* The values of a config.json. A key that is absent or null gives `otherwise`, unless that is REQUIRED. A
 * value of the wrong kind ends the program. */
#ifndef EXAMPLES_COMMON_CONFIG_H
#define EXAMPLES_COMMON_CONFIG_H

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

struct config {
    const char *path;
    const cJSON *json; /* NULL has no keys */
};

enum { REQUIRED = -1 };

struct config config_part(struct config config, const char *key);
const char *config_text(struct config config, const char *key, const char *otherwise);
/* The text must be this one, if there is any. */
void config_expect(struct config config, const char *key, const char *text);
bool config_flag(struct config config, const char *key);
double config_real(struct config config, const char *key, double otherwise);
int64_t config_size(struct config config, const char *key, int64_t otherwise);

/* What those two ask of a number: that it is positive and finite; and whole, and small enough to multiply. */
double checked_real(const char *path, const char *key, double value);
int64_t checked_size(const char *path, const char *key, double value);

#endif
