/* Cuts terms out of a program. Its code is a tree in post-order, so a term is a range of instructions. */
#include "os/for_size.h"

#include "cpu/map/terms.h"

#include "cpu/runtime/integers.h"
#include "dispatch/core/form.h"

#include <string.h>

enum { MOST_TERMS = 2, TERM_BYTES = 8192 };

struct term {
    int first, last; /* instructions; with no term, last is -1 */
    unsigned inputs;
    bool is_costly;
    bool is_row; /* or else a column */
};

static bool is_costly(int opcode)
{
    return opcode == OP_SQRT || opcode == OP_RSQRT || (opcode >= OP_EXP && opcode <= OP_POW) ||
           opcode == OP_DIVIDE || opcode == OP_ELU || opcode == OP_SWISH;
}

/* All that an instruction depends on. */
static struct term tree_under(const struct program *program, int last)
{
    struct term tree = {.first = last + 1, .last = last};
    for (int missing = 1; missing > 0; missing--) {
        const struct instruction *const instruction = &program->code[--tree.first];
        tree.is_costly |= is_costly(instruction->opcode);
        for (int i = 0; i < OPCODE_ARITY(instruction->opcode); i++) {
            const int slot = instruction->source[i];
            tree.inputs |= slot < FIRST_TEMPORARY ? 1U << slot : 0;
            missing += slot >= FIRST_TEMPORARY && slot < FIRST_CONSTANT;
        }
    }
    return tree;
}

static bool are_broadcast_along(const struct map *map, unsigned inputs, int axis)
{
    for (int i = 0; i < map->count; i++)
        if (inputs >> i & 1 && map->in[i].stride[axis] != 0)
            return false;
    return map->shape[axis] > 1;
}

/* The last that ends before an instruction, and as large as it can be. */
static struct term term_before(const struct map *map, int end)
{
    for (int last = end - 1; last >= 0; last--) {
        struct term term = tree_under(&map->program, last);
        const bool is_column = are_broadcast_along(map, term.inputs, COLUMN);
        term.is_row = !is_column;
        if (term.is_costly && (is_column || are_broadcast_along(map, term.inputs, ROW)))
            return term;
    }
    return (struct term){.last = -1};
}

bool opsi_has_broadcast_term(const struct map *map)
{
    return map->count < MAX_INPUTS && term_before(map, map->program.length).last >= 0;
}

/* Moves a term to a program of its own. The instruction that took its value reads an input instead. */
static void cut_out(struct program *own, struct program *rest, struct term term, uint8_t input)
{
    const uint8_t value = rest->code[term.last].target;
    const int after = rest->length - term.last - 1;
    *own = *rest;
    own->length = (uint8_t)(term.last + 1 - term.first);
    own->inputs = (uint8_t)term.inputs;
    memcpy(own->code, rest->code + term.first, own->length * sizeof *own->code);
    memmove(rest->code + term.first, rest->code + term.last + 1, (size_t)after * sizeof *rest->code);
    rest->length = (uint8_t)(term.first + after);
    if (after == 0)
        rest->code[rest->length++] = (struct instruction){OP_COPY, value, {value, value, value}};
    struct instruction *reader = rest->code + term.first;
    while (!memchr(reader->source, value, sizeof reader->source))
        reader++;
    for (int i = 0; i < 3; i++)
        reader->source[i] = reader->source[i] == value ? input : reader->source[i];
    rest->inputs = (uint8_t)tree_under(rest, rest->length - 1).inputs;
}

/* Returns the input that stands for the term, over a part of the patch. */
static struct view compute_term(const struct kernels *kernels, const struct patch *part,
                                const struct program *program, bool is_row, char *values)
{
    const struct view row = {values, real_dtype(kernels), 0, kernels->real_size};
    struct patch line = *part;
    line.program = program;
    line.streaming = false;
    line.rows = 1;
    line.columns = is_row ? part->columns : part->rows;
    line.out = row;
    for (int i = 0; i < part->count && !is_row; i++)
        line.in[i] = transposed(line.in[i]);
    kernels->elements.evaluate(&line);
    return is_row ? row : transposed(row);
}

void opsi_evaluate_terms_first(const struct kernels *kernels, const struct map *map,
                               const struct patch *patch)
{
    _Alignas(CACHE_LINE) char values[MOST_TERMS][TERM_BYTES];
    struct program rest = map->program, own[MOST_TERMS];
    bool is_row[MOST_TERMS];
    ptrdiff_t height = patch->rows, width = patch->columns;
    int count = 0;
    for (struct term term = term_before(map, rest.length);
         term.last >= 0 && count < MOST_TERMS && map->count + count < MAX_INPUTS;
         term = term_before(map, term.first), count++) {
        cut_out(&own[count], &rest, term, (uint8_t)(map->count + count));
        is_row[count] = term.is_row;
        *(term.is_row ? &width : &height) = TERM_BYTES / kernels->real_size;
    }
    opsi_classify(&rest);

    struct patch part = *patch;
    part.program = &rest;
    for (ptrdiff_t row = 0; row < patch->rows; row += height)
        for (ptrdiff_t column = 0; column < patch->columns; column += width) {
            part.rows = (ptrdiff_t)least(height, patch->rows - row);
            part.columns = (ptrdiff_t)least(width, patch->columns - column);
            part.out = view_at(patch->out, row, column);
            for (part.count = 0; part.count < map->count; part.count++)
                part.in[part.count] = view_at(patch->in[part.count], row, column);
            for (int i = 0; i < count; i++, part.count++)
                part.in[part.count] = compute_term(kernels, &part, &own[i], is_row[i], values[i]);
            if (!rest.form.is_affine || !kernels->map.affine(&part))
                kernels->elements.evaluate(&part);
        }
}
