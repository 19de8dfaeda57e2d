/* Any text is refused with a column, or becomes a program that keeps its contract and runs. */
#include "dispatch/core/seal.h"
#include "fuzz/fuzz.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

static void check_refusal(ops_status status, const ops_expr *expr, size_t length)
{
    static const char start[] = "ops_expr_parse: column ";
    static const ops_expr untouched;
    INSIST(status == OPS_ERR_ARGUMENT && memcmp(expr, &untouched, sizeof untouched) == 0);
    INSIST(strncmp(ops_last_error(), start, strlen(start)) == 0);
    const unsigned long column = strtoul(ops_last_error() + strlen(start), NULL, 10);
    INSIST(column >= 1 && column <= length + 1);
}

/* Each slot that is read has a value, and each result but the last is read exactly once. */
static void check_program(const struct program *program)
{
    INSIST(program->length >= 1 && program->length <= MAX_INSTRUCTIONS);
    INSIST(program->temporaries <= MAX_TEMPORARIES &&
           program->constant_count <= MAX_PARAMETERS + MAX_NUMBERS);
    unsigned unread = 0;
    for (const struct instruction *step = program->code; step < program->code + program->length; step++) {
        INSIST(step->opcode <= OP_FMA);
        for (int i = 0; i < OPCODE_ARITY(step->opcode); i++) {
            const int slot = step->source[i];
            INSIST(slot < FIRST_CONSTANT + program->constant_count);
            if (slot >= FIRST_CONSTANT)
                continue;
            INSIST((program->inputs | unread) >> slot & 1);
            unread &= ~(1U << slot);
        }
        INSIST(step->target >= FIRST_TEMPORARY && step->target < FIRST_TEMPORARY + program->temporaries);
        INSIST(!(unread >> step->target & 1));
        unread |= 1U << step->target;
    }
    INSIST(unread == 1U << FIRST_TEMPORARY);
}

/* The portable kernels and the best ones give the same bits, wherever OPS_REPRODUCIBLE is accepted. */
static void check_results(const ops_expr *expr)
{
    enum { LENGTH = 19 };
    static const float values[LENGTH + MAX_INPUTS] = {0,        1,      -1,   0.5F,      -2.5F,  3,
                                                      1e-40F,   -1e30F, 7,    90,        -0.01F, NAN,
                                                      INFINITY, -104,   0.3F, -INFINITY, 12,     -6};
    static ops_context cpus[2];
    ops_tensor inputs[MAX_INPUTS];
    for (int i = 0; i < MAX_INPUTS; i++)
        inputs[i] = ops_vector(values + i, OPS_F32, LENGTH);
    float out[2][LENGTH];
    bool reproducible = true;
    for (int i = 0; i < 2; i++) {
        const ops_config config = {
            .device = OPS_DEVICE_CPU, .vendor = OPS_VENDOR_NEVER, .threads = 1, .isa = i ? NULL : "generic"};
        INSIST(cpus[i].handle || ops_open(&cpus[i], &config) == OPS_OK);
        const ops_tensor result = ops_vector(out[i], OPS_F32, LENGTH);
        reproducible &= ops_map(&cpus[i], result, expr, inputs, MAX_INPUTS, OPS_REPRODUCIBLE) == OPS_OK;
        INSIST(reproducible || ops_map(&cpus[i], result, expr, inputs, MAX_INPUTS, 0) == OPS_OK);
    }
    for (int i = 0; reproducible && i < LENGTH; i++)
        INSIST(isnan(out[0][i]) ? isnan(out[1][i])
                                : out[0][i] == out[1][i] && !signbit(out[0][i]) == !signbit(out[1][i]));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *const text = calloc(size + 1, 1);
    INSIST(text);
    ops_expr expr = {{0}};
    const ops_status status = ops_expr_parse(&expr, memcpy(text, data, size));
    free(text);
    if (status != OPS_OK) {
        check_refusal(status, &expr, size);
        return 0;
    }
    for (int i = 0; i < MAX_PARAMETERS; i++)
        INSIST(ops_expr_set(&expr, i, i - 1.5) == OPS_OK);
    struct program program;
    INSIST(opsi_expr_unseal(&program, &expr) == OPS_OK);
    check_program(&program);
    check_results(&expr);
    return 0;
}
