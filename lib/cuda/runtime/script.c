/* Rewrites a program as a script: a result that the next step reads stays in the accumulator. */
#include "cuda/runtime/script.h"

struct encoder {
    struct script *script;
    bool is_f64;
    bool exact;    /* which of two zeros min and max give matters */
    unsigned x0;   /* the script's slot for it */
    int in_hand;   /* the program's slot whose value is in the accumulator, or NOTHING */
    int constants; /* in the script so far */
};

enum { NOTHING = -1 };

static void add_constant(struct encoder *encoder, double value)
{
    if (encoder->is_f64)
        encoder->script->constant.f64[encoder->constants++] = value;
    else
        encoder->script->constant.f32[encoder->constants++] = (float)value;
}

static unsigned script_slot(const struct encoder *encoder, int slot)
{
    if (slot >= FIRST_CONSTANT)
        return (unsigned)(CONSTANT_SLOT + slot - FIRST_CONSTANT);
    if (slot >= FIRST_TEMPORARY)
        return (unsigned)(encoder->script->inputs + slot - FIRST_TEMPORARY);
    return slot == 0 ? encoder->x0 : (unsigned)slot;
}

static void add_step(const struct encoder *encoder, unsigned opcode, const unsigned source[3],
                     unsigned target)
{
    struct script *script = encoder->script;
    /* Having the accumulator first saves moving it. */
    const bool commutes = opcode == OP_ADD || opcode == OP_MULTIPLY || opcode == OP_FMA ||
                          opcode == OP_EQUAL || opcode == OP_NOT_EQUAL ||
                          (!encoder->exact && (opcode == OP_MIN || opcode == OP_MAX));
    const bool swap = (commutes || opcode == OP_SUBTRACT) && source[1] == ACCUMULATOR;
    if (swap && !commutes)
        opcode = OP_SUBTRACT_FROM;
    script->step[script->length++] = (struct step){.opcode = opcode & 63U,
                                                   .first = source[swap] & 127U,
                                                   .second = source[!swap] & 127U,
                                                   .third = source[2] & 127U,
                                                   .target = target & 31U};
}

static bool reads(const struct instruction *instruction, int slot)
{
    return instruction->source[0] == slot || instruction->source[1] == slot || instruction->source[2] == slot;
}

static void add_program(struct encoder *encoder, const struct program *program)
{
    for (int i = 0; i < program->length; i++) {
        const struct instruction *now = &program->code[i];
        const bool read_next = i + 1 == program->length || reads(now + 1, now->target);
        unsigned source[3];
        for (int j = 0; j < 3; j++)
            source[j] =
                now->source[j] == encoder->in_hand ? ACCUMULATOR : script_slot(encoder, now->source[j]);
        add_step(encoder, now->opcode, source, read_next ? 0 : script_slot(encoder, now->target));
        encoder->in_hand = now->target;
    }
    for (int i = 0; i < program->constant_count; i++)
        add_constant(encoder, program->constant[i]);
}

/* There is always a slot 0, so that a target of 0 can mean none. */
static struct encoder begin(struct script *script, const struct map *map, int in_hand)
{
    script->length = 0;
    script->inputs = map->count > 0 ? map->count : 1;
    return (struct encoder){
        .script = script, .is_f64 = map->is_f64, .exact = map->flags & OPS_REPRODUCIBLE, .in_hand = in_hand};
}

void opsi_cuda_encode_map(struct script *script, const struct map *map)
{
    struct encoder encoder = begin(script, map, NOTHING);
    if (has_program(map))
        add_program(&encoder, &map->program);
    else
        add_step(&encoder, OP_COPY, (const unsigned[3]){0}, 0);
}

void opsi_cuda_encode_epilogue(struct script *script, const struct map *map)
{
    struct encoder encoder = begin(script, map, 0);
    add_program(&encoder, &map->program);
}

void opsi_cuda_encode_second_pass(struct script *script, const struct map *map, double beta)
{
    const struct program *program = &map->program;
    struct encoder encoder = begin(script, map, 0);
    const unsigned sums = (unsigned)script->inputs++;
    const unsigned beta_slot = CONSTANT_SLOT + (unsigned)program->constant_count;

    /* x0 needs a temporary of its own only if a step after the first reads it. */
    for (int i = 1; i < program->length; i++) {
        if (reads(&program->code[i], 0))
            encoder.x0 = script_slot(&encoder, FIRST_TEMPORARY) + program->temporaries;
    }
    add_step(&encoder, beta == 1 ? OP_ADD : OP_FMA,
             (const unsigned[3]){0, beta == 1 ? sums : beta_slot, sums}, encoder.x0);
    add_program(&encoder, program);
    add_constant(&encoder, beta);
}
