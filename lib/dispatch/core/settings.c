/* Validates an ops_config and fills its zero fields from the environment. */
#include "os/for_size.h"

#include "config.h"

#include "dispatch/core/settings.h"

#include "dispatch/core/report.h"

#include <stdlib.h>
#include <string.h>

/* A setting without the blanks around it, and the field or variable that it came from. */
struct text {
    const char *origin;
    const char *start;
    size_t length;
};

/* In the order of ops_device, ops_vendor and enum isa. */
static const char devices[] = "auto, cpu, cuda, reference";
static const char vendors[] = "auto, never, always";
#if defined(__x86_64__)
static const char isas[] = "generic, avx2, avxvnni, avx512, avx512vnni, avx512bf16, amx";
#elif defined(__aarch64__)
static const char isas[] = "generic, neon, neondot, neoni8mm, neonbf16";
#elif defined(__arm__)
static const char isas[] = "generic, neon";
#else
static const char isas[] = "generic";
#endif

static struct text trimmed(const char *origin, const char *value)
{
    static const char blanks[] = " \t\r\n";
    struct text text = {origin, value ? value + strspn(value, blanks) : "", 0};
    text.length = strlen(text.start);
    while (text.length > 0 && strchr(blanks, text.start[text.length - 1]))
        text.length--;
    return text;
}

static struct text variable(const char *name)
{
    return trimmed(name, getenv(name));
}

static ops_status refuse(struct text text, const char *valid)
{
    return opsi_fail(OPS_ERR_ARGUMENT, "%s is \"%.*s\"; valid values are %s", text.origin,
                     text.length < 80 ? (int)text.length : 80, text.start, valid);
}

/* Not strncasecmp: in a Turkish locale "GENERIC" is not "generic". */
static bool spells(struct text text, const char *word)
{
    for (size_t i = 0; i < text.length; i++) {
        const char letter = text.start[i];
        if ((letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter) != word[i])
            return false;
    }
    return true;
}

/* The text's place in a comma-separated list, or -1. */
static int place_in(const char *list, struct text text)
{
    for (int place = 0; *list; place++) {
        const size_t length = strcspn(list, ",");
        if (length == text.length && spells(text, list))
            return place;
        list += length + strspn(list + length, ", ");
    }
    return -1;
}

/* Leaves *choice alone if the text is empty. */
static ops_status choose(int *choice, const char *list, struct text text)
{
    if (text.length > 0)
        *choice = place_in(list, text);
    return *choice < 0 ? refuse(text, list) : OPS_OK;
}

/* A whole number from 0 to the limit, or -1. */
static int number_in(const char *start, const char *end, int limit)
{
    char *stop;
    const long value = strtol(start, &stop, 10);
    return stop == end && stop != start && value >= 0 && value <= limit ? (int)value : -1;
}

static ops_status read_device(struct settings *settings)
{
    const struct text whole = variable("OPS_DEVICE");
    if (settings->device != OPS_DEVICE_AUTO || whole.length == 0)
        return OPS_OK;
    const char *const colon = memchr(whole.start, ':', whole.length);
    const struct text name = {whole.origin, whole.start,
                              colon ? (size_t)(colon - whole.start) : whole.length};
    const int device = place_in(devices, name);
    const int index = colon ? number_in(colon + 1, whole.start + whole.length, INT16_MAX) : 0;
    if (device < 0 || index < 0 || (colon && device != OPS_DEVICE_CUDA))
        return refuse(whole, "auto, cpu, cuda, cuda:N, reference");
    settings->device = (ops_device)device;
    if (settings->device_index == 0)
        settings->device_index = index;
    return OPS_OK;
}

static ops_status read_threads(struct settings *settings)
{
    const struct text text = variable("OPS_THREADS");
    if (settings->threads == 0 && text.length > 0)
        settings->threads = number_in(text.start, text.start + text.length, MAX_THREADS);
    return settings->threads < 0 ? refuse(text, "1 to 1024, or 0 for every processor") : OPS_OK;
}

static ops_status check_range(const char *field, int32_t value, int32_t highest)
{
    if (value >= 0 && value <= highest)
        return OPS_OK;
    return opsi_fail(OPS_ERR_ARGUMENT, "config.%s is %ld; valid values are 0 to %ld", field, (long)value,
                     (long)highest);
}

static ops_status check_config(const ops_config *config)
{
    TRY(check_range("device", config->device, OPS_DEVICE_REFERENCE));
    TRY(check_range("device_index", config->device_index, INT16_MAX));
    TRY(check_range("vendor", config->vendor, OPS_VENDOR_ALWAYS));
    TRY(check_range("threads", config->threads, MAX_THREADS));
    if (!config->alloc != !config->release)
        return opsi_fail(OPS_ERR_ARGUMENT, "config.alloc and config.release must be set together");
    for (int i = 0; i < (int)(sizeof config->reserved / sizeof config->reserved[0]); i++)
        if (config->reserved[i] != 0)
            return opsi_fail(OPS_ERR_ARGUMENT, "config.reserved[%d] is not 0; start from ops_config c = {0}",
                             i);
    return OPS_OK;
}

ops_status opsi_settings_read(struct settings *settings, const ops_config *config)
{
    static const ops_config defaults;
    if (!config)
        config = &defaults;
    TRY(check_config(config));

    int vendor = config->vendor, isa = ISA_UNNAMED, trace = 0;
    const struct text given_isa = trimmed("config.isa", config->isa);
    if (vendor == OPS_VENDOR_AUTO)
        TRY(choose(&vendor, vendors, variable("OPS_VENDOR")));
    TRY(choose(&isa, isas, given_isa.length > 0 ? given_isa : variable("OPS_ISA")));
    TRY(choose(&trace, "0, 1", variable("OPS_TRACE")));

    *settings = (struct settings){
        .device = (ops_device)config->device,
        .device_index = config->device_index,
        .vendor = (ops_vendor)vendor,
        .threads = config->threads,
        .highest_isa = (enum isa)isa,
        .trace = trace,
        .user = config->user,
        .alloc = config->alloc,
        .release = config->release,
        .parallel_for = config->parallel_for,
    };
    TRY(read_device(settings));
    return read_threads(settings);
}
