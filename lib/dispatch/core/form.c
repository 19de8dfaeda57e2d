/* Recognises the forms of program that kernels have short cuts for. */
#include "dispatch/core/form.h"

#include <string.h>

static const uint8_t term_opcodes[AFFINE_TERMS] = {
    [TERM_SHIFT] = OP_SUBTRACT, [TERM_SCALE] = OP_MULTIPLY, [TERM_OFFSET] = OP_ADD};

/* The input that a binary instruction combines `value` with, or NO_TERM. */
static uint8_t input_applied_to(uint8_t value, const struct instruction *instruction)
{
    const bool commuted = instruction->opcode != OP_SUBTRACT && instruction->source[0] != value;
    const uint8_t other = instruction->source[!commuted];
    return instruction->source[commuted] == value && other < MAX_INPUTS ? other : NO_TERM;
}

static bool match_affine(struct form *form, const struct instruction *next, const struct instruction *end)
{
    uint8_t value = 0;
    for (int term = 0; term < AFFINE_TERMS; term++) {
        form->term[term] =
            next < end && next->opcode == term_opcodes[term] ? input_applied_to(value, next) : NO_TERM;
        if (form->term[term] != NO_TERM)
            value = next++->target;
    }
    return next == end;
}

static bool match_layer(struct form *form, const struct instruction *next, const struct instruction *end)
{
    uint8_t value = 0;
    form->activation = form->merge = OP_COPY;
    if ((next->opcode == OP_RELU || next->opcode == OP_GELU || next->opcode == OP_SILU) &&
        next->source[0] == 0) {
        form->activation = next->opcode;
        value = next++->target;
    }
    if (next < end && (next->opcode == OP_ADD || next->opcode == OP_MULTIPLY) &&
        input_applied_to(value, next) == 1)
        form->merge = next++->opcode;
    return next == end;
}

/* A parameter may become NaN, and the sign of a zero would depend on how a clamp is written. */
static bool take_bound(uint8_t *bound, const struct program *program, uint8_t slot)
{
    const double minus_zero = -0.0;
    *bound = (uint8_t)(slot - FIRST_CONSTANT);
    return slot >= FIRST_CONSTANT + MAX_PARAMETERS &&
           memcmp((const char *)&program->constant[*bound], (const char *)&minus_zero, sizeof minus_zero) !=
               0;
}

static bool match_clamp(struct program *program, const struct instruction *next,
                        const struct instruction *end)
{
    struct form *const form = &program->form;
    uint8_t value = 0;
    form->low = form->high = NO_BOUND;
    if (next->opcode == OP_ADD && input_applied_to(value, next) == 1)
        value = next++->target;
    if (next + 1 != end || next->source[0] != value)
        return next == end;
    if (next->opcode == OP_RELU)
        form->low = BOUND_OF_ZERO;
    return next->opcode == OP_RELU || next->opcode == OP_COPY ||
           (next->opcode == OP_CLAMP && take_bound(&form->low, program, next->source[1]) &&
            take_bound(&form->high, program, next->source[2]));
}

void opsi_classify(struct program *program)
{
    const struct instruction *const end = program->code + program->length;
    struct form *const form = &program->form;
    form->is_affine = match_affine(form, program->code, end);
    form->is_layer = match_layer(form, program->code, end);
    form->is_clamp = match_clamp(program, program->code, end);
    form->calls_libm = false;
    for (const struct instruction *next = program->code; next < end; next++)
        form->calls_libm |= comes_from_libm(next->opcode, false);
}

void opsi_affine_program(struct program *program, const uint8_t term[AFFINE_TERMS])
{
    clear_program(program);
    program->temporaries = program->inputs = 1;
    uint8_t value = 0;
    for (int i = 0; i < AFFINE_TERMS; i++) {
        if (term[i] == NO_TERM)
            continue;
        program->code[program->length++] =
            (struct instruction){term_opcodes[i], FIRST_TEMPORARY, {value, term[i], value}};
        program->inputs |= (uint8_t)(1U << term[i]);
        value = FIRST_TEMPORARY;
    }
    program->form = (struct form){.is_affine = true, .term = {term[0], term[1], term[2]}};
}
