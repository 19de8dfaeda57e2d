/* Makes one call for model.py to trace. No kernel branches on its data, so all operands are zeros. */
#include "dispatch/core/types.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] = "usage: call linear|packed|fast TYPE WEIGHTS M N K\n"
                            "       call attention TYPE CACHE QUERIES KEYS SIZE\n"
                            "       call conv|depthwise TYPE FILTERS SIDE CHANNELS TAPS\n";

enum { ROOM = 8 << 20, OUT = 0, INPUT, WEIGHTS, PACKED, ROOMS };
static _Alignas(64) char rooms[ROOMS][ROOM];

struct call {
    const char *kind;
    int32_t type, weights;
    int64_t size[3];
};

static int32_t dtype_named(const char *name)
{
    int32_t dtype = DTYPE_LIMIT - 1;
    while (dtype > 0 && strcmp(type_of(dtype)->name, name) != 0)
        dtype--;
    return dtype;
}

static bool linear(const ops_context *ctx, struct call call)
{
    const int64_t m = call.size[0], n = call.size[1], k = call.size[2];
    ops_tensor w = ops_matrix(rooms[WEIGHTS], call.weights, n, k);
    if (strcmp(call.kind, "linear") != 0 && ops_pack(ctx, &w, rooms[PACKED], ROOM, w, OPS_TRANS_B) != OPS_OK)
        return false;
    return ops_linear(ctx, ops_matrix(rooms[OUT], call.type, m, n), ops_matrix(rooms[INPUT], call.type, m, k),
                      w, ops_none(),
                      OPS_TRANS_B | (strcmp(call.kind, "fast") == 0 ? OPS_FAST_MATH : 0)) == OPS_OK;
}

/* Three heads share their keys. */
static bool attention(const ops_context *ctx, struct call call)
{
    const int64_t queries[] = {3, call.size[0], call.size[2]}, keys[] = {1, call.size[1], call.size[2]};
    const ops_tensor cache = ops_dense(rooms[WEIGHTS], call.weights, 3, keys);
    return ops_attention(ctx, ops_dense(rooms[OUT], call.type, 3, queries),
                         ops_dense(rooms[INPUT], call.type, 3, queries), cache, cache, NULL, 0) == OPS_OK;
}

static ops_tensor image(char *room, struct call call)
{
    const int64_t shape[] = {1, call.size[0], call.size[0], call.size[1]};
    return ops_permute(ops_dense(room, call.type, 4, shape), (const int[]){0, 3, 1, 2});
}

static bool conv(const ops_context *ctx, struct call call)
{
    const int64_t channels = call.size[1], taps = call.size[2], pad = taps / 2;
    const ops_window window = {.pad_before = {pad, pad},
                               .pad_after = {pad, pad},
                               .groups = strcmp(call.kind, "depthwise") == 0 ? channels : 1};
    ops_tensor filters = ops_dense(rooms[WEIGHTS], call.weights, 4,
                                   (const int64_t[]){channels, channels / window.groups, taps, taps});
    return ops_pack_filters(ctx, &filters, rooms[PACKED], ROOM, filters, &window, 0) == OPS_OK &&
           ops_conv(ctx, image(rooms[OUT], call), image(rooms[INPUT], call), filters, ops_none(), &window,
                    NULL, NULL, 0, 0) == OPS_OK;
}

int main(int count, char **words)
{
    if (count != 7) {
        fputs(usage, stderr);
        return EXIT_FAILURE;
    }
    struct call call = {words[1], dtype_named(words[2]), dtype_named(words[3]), {0}};
    for (int i = 0; i < 3; i++)
        call.size[i] = strtol(words[4 + i], NULL, 10);
    const bool is_conv = strcmp(call.kind, "conv") == 0 || strcmp(call.kind, "depthwise") == 0;
    ops_context ctx;
    if (ops_open(&ctx, &(ops_config){.device = OPS_DEVICE_CPU, .vendor = OPS_VENDOR_NEVER, .threads = 1}) !=
            OPS_OK ||
        !(is_conv                               ? conv
          : strcmp(call.kind, "attention") == 0 ? attention
                                                : linear)(&ctx, call)) {
        fprintf(stderr, "%s\n", ops_last_error());
        return EXIT_FAILURE;
    }
    ops_close(&ctx);
    return EXIT_SUCCESS;
}
