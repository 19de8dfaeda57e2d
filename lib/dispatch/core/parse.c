/* Turns an expression's text into a tree, and the tree into a program.
 *
 *   equality = relation {("==" | "!=") relation}
 *   relation = sum {("<" | "<=" | ">" | ">=") sum}
 *   sum      = term {("+" | "-") term}
 *   term     = signed {("*" | "/") signed}
 *   signed   = {"-" | "+"} primary
 *   primary  = number | "inf" | input | parameter | "(" equality ")"
 *            | function "(" equality {"," equality} ")"
 */
#include "os/for_size.h"

#include "config.h"

#include "dispatch/core/form.h"
#include "dispatch/core/parse.h"
#include "dispatch/core/report.h"

#include <fenv.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LENGTH = 1024, MAX_NESTING = 16 };

/* A value is a slot, or FIRST_NODE plus the number of the node that computes it. */
enum { FIRST_NODE = FIRST_CONSTANT + MAX_PARAMETERS + MAX_NUMBERS };

struct node {
    uint8_t opcode;
    uint8_t argument[3];
    uint8_t temporaries; /* how many its evaluation takes */
};

struct parser {
    const char *text, *at;
    int nesting;
    int node_count;
    struct node node[MAX_INSTRUCTIONS];
    struct program *program;
};

static const char function_names[][sizeof "hardsigmoid"] = {
    [OP_ABS] = "abs",
    [OP_SQUARE] = "square",
    [OP_SQRT] = "sqrt",
    [OP_RSQRT] = "rsqrt",
    [OP_FLOOR] = "floor",
    [OP_CEIL] = "ceil",
    [OP_ROUND] = "round",
    [OP_RELU] = "relu",
    [OP_HARDSIGMOID] = "hardsigmoid",
    [OP_HARDSWISH] = "hardswish",
    [OP_EXP] = "exp",
    [OP_LOG] = "log",
    [OP_ERF] = "erf",
    [OP_TANH] = "tanh",
    [OP_SIGMOID] = "sigmoid",
    [OP_SILU] = "silu",
    [OP_GELU] = "gelu",
    [OP_GELU_TANH] = "gelu_tanh",
    [OP_SOFTPLUS] = "softplus",
    [OP_SIN] = "sin",
    [OP_COS] = "cos",
    [OP_TAN] = "tan",
    [OP_ASIN] = "asin",
    [OP_ACOS] = "acos",
    [OP_ATAN] = "atan",
    [OP_SINH] = "sinh",
    [OP_COSH] = "cosh",
    [OP_ASINH] = "asinh",
    [OP_ACOSH] = "acosh",
    [OP_ATANH] = "atanh",
    [OP_POW] = "pow",
    [OP_MIN] = "min",
    [OP_MAX] = "max",
    [OP_LEAKY_RELU] = "leaky_relu",
    [OP_ELU] = "elu",
    [OP_SWISH] = "swish",
    [OP_CLAMP] = "clamp",
    [OP_WHERE] = "where",
    [OP_FMA] = "fma",
};

enum precedence { EQUALITY, RELATION, SUM, TERM };

/* One that starts with another comes before it. */
static const struct infix {
    char text[3];
    uint8_t opcode, precedence;
    bool swapped;
} infixes[] = {
    {"==", OP_EQUAL, EQUALITY, false},
    {"!=", OP_NOT_EQUAL, EQUALITY, false},
    {"<=", OP_LESS_EQUAL, RELATION, false},
    {">=", OP_LESS_EQUAL, RELATION, true},
    {"<", OP_LESS, RELATION, false},
    {">", OP_LESS, RELATION, true},
    {"+", OP_ADD, SUM, false},
    {"-", OP_SUBTRACT, SUM, false},
    {"*", OP_MULTIPLY, TERM, false},
    {"/", OP_DIVIDE, TERM, false},
};

const char *opsi_function_name(int opcode)
{
    return function_names[opcode];
}

static const char digits[] = "0123456789";
static const char name_characters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

#define refuse(parser, format, ...) \
    opsi_fail(OPS_ERR_ARGUMENT, "column %d: " format, (int)((parser)->at - (parser)->text) + 1, __VA_ARGS__)

static char peek(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t\r\n");
    return *parser->at;
}

static ops_status expected(struct parser *parser, const char *what)
{
    const unsigned char found = (unsigned char)peek(parser);
    if (found == '\0')
        return refuse(parser, "expected %s, but the text ends", what);
    if (found < ' ' || found > '~')
        return refuse(parser, "expected %s, but found byte %#x; expressions are plain ASCII", what, found);
    return refuse(parser, "expected %s, but found '%c'", what, found);
}

static int temporaries_of(const struct parser *parser, uint8_t value)
{
    return value < FIRST_NODE ? 0 : parser->node[value - FIRST_NODE].temporaries;
}

/* The node's arguments, by index, with the hungriest first: its temporaries are free again for the rest. */
static int evaluation_order(const struct parser *parser, const struct node *node, int order[3])
{
    const int arity = OPCODE_ARITY(node->opcode);
    for (int i = 0; i < arity; i++) {
        int at = i;
        for (; at > 0 && temporaries_of(parser, node->argument[order[at - 1]]) <
                             temporaries_of(parser, node->argument[i]);
             at--)
            order[at] = order[at - 1];
        order[at] = i;
    }
    return arity;
}

static ops_status add_node(struct parser *parser, uint8_t *value, struct node node)
{
    if (parser->node_count == MAX_INSTRUCTIONS)
        return refuse(parser, "more than %d operations", MAX_INSTRUCTIONS);
    int order[3];
    const int arity = evaluation_order(parser, &node, order);
    node.temporaries = 1;
    for (int held = 0; held < arity; held++) {
        const int own = temporaries_of(parser, node.argument[order[held]]);
        if (own > 0 && held + own > node.temporaries)
            node.temporaries = (uint8_t)(held + own);
    }
    *value = (uint8_t)(FIRST_NODE + parser->node_count);
    parser->node[parser->node_count++] = node;
    return OPS_OK;
}

static ops_status add_number(struct parser *parser, uint8_t *value, double number)
{
    struct program *const program = parser->program;
    int index = MAX_PARAMETERS;
    while (index < program->constant_count &&
           (program->constant[index] != number || !signbit(program->constant[index]) != !signbit(number)))
        index++;
    if (index == MAX_PARAMETERS + MAX_NUMBERS)
        return refuse(parser, "more than %d different numbers", MAX_NUMBERS);
    if (index == program->constant_count)
        program->constant[program->constant_count++] = number;
    *value = (uint8_t)(FIRST_CONSTANT + index);
    return OPS_OK;
}

/* Whatever the caller's rounding mode, and without a trap if the number overflows. */
static double nearest_double(const char *text)
{
#if defined(__NEWLIB__) || !defined(FE_TONEAREST) /* no working <fenv.h> */
    return strtod(text, NULL);
#else
    fenv_t callers;
    feholdexcept(&callers);
    fesetround(FE_TONEAREST);
    const double value = strtod(text, NULL);
    fesetenv(&callers);
    return value;
#endif
}

/* strtod takes its decimal point from the locale, so it is given none: 1.5e3 goes in as 15e2.
 * Out of line, so that its buffer is not in every frame of the recursion. */
__attribute__((noinline)) static ops_status parse_number(struct parser *parser, uint8_t *value, double sign)
{
    const char *const whole = parser->at;
    const int whole_length = (int)strspn(whole, digits);
    const char *const fraction = whole + whole_length + (whole[whole_length] == '.');
    const int fraction_length = (int)strspn(fraction, digits);
    if (whole_length + fraction_length == 0)
        return expected(parser, "a value");
    parser->at = fraction + fraction_length;

    long exponent = 0;
    if (*parser->at == 'e' || *parser->at == 'E') {
        const char *const start = ++parser->at;
        parser->at += *start == '+' || *start == '-';
        if (strspn(parser->at, digits) == 0)
            return refuse(parser, "expected %s", "the digits of an exponent");
        parser->at += strspn(parser->at, digits);
        exponent = (long)fmin(fmax((double)strtol(start, NULL, 10), -1e6), 1e6);
    }
    char plain[MAX_LENGTH + sizeof "e-10000000"];
    snprintf(plain, sizeof plain, "%.*s%.*se%ld", whole_length, whole, fraction_length, fraction,
             exponent - fraction_length);
    return add_number(parser, value, copysign(nearest_double(plain), sign));
}

static bool is_word(const char *at, size_t length, const char *word)
{
    return strlen(word) == length && memcmp(at, word, length) == 0;
}

/* The digit of a name like x3, or -1. */
static int index_in(const char *at, size_t length, char letter, int count)
{
    return length == 2 && at[0] == letter && at[1] >= '0' && at[1] < '0' + count ? at[1] - '0' : -1;
}

/* NOLINTBEGIN(misc-no-recursion): nesting and the number of nodes are limited */
static ops_status parse_joined(struct parser *parser, uint8_t *value, int lowest);

/* Exactly this many expressions, in parentheses. */
static ops_status parse_list(struct parser *parser, uint8_t *values, int count, const char *function)
{
    if (peek(parser) != '(')
        return expected(parser, "'('");
    if (++parser->nesting > MAX_NESTING)
        return refuse(parser, "nested more than %d deep", MAX_NESTING);
    for (int i = 0; i < count; i++) {
        parser->at++;
        TRY(parse_joined(parser, &values[i], EQUALITY));
        const char wanted = i + 1 < count ? ',' : ')', found = peek(parser);
        if (found != wanted && function && (found == ',' || found == ')'))
            return refuse(parser, "%s takes %d argument%s", function, count, count > 1 ? "s" : "");
        if (found != wanted)
            return expected(parser, wanted == ',' ? "an operator or ','" : "an operator or ')'");
    }
    parser->at++;
    parser->nesting--;
    return OPS_OK;
}

static ops_status parse_name(struct parser *parser, uint8_t *value)
{
    const char *const name = parser->at;
    const size_t length = strspn(name, name_characters);
    if (length == 0)
        return expected(parser, "a value");
    const int input = index_in(name, length, 'x', MAX_INPUTS);
    const int parameter = index_in(name, length, 'p', MAX_PARAMETERS);
    if (input >= 0 || parameter >= 0) {
        parser->at += length;
        *(input >= 0 ? &parser->program->inputs : &parser->program->unset) |= (uint8_t)(1 << (name[1] - '0'));
        *value = (uint8_t)(input >= 0 ? input : FIRST_CONSTANT + parameter);
        return OPS_OK;
    }
    for (size_t opcode = 0; opcode < sizeof function_names / sizeof function_names[0]; opcode++) {
        if (!is_word(name, length, function_names[opcode]))
            continue;
#ifdef WITHOUT_DOUBLE
        if (comes_from_libm((int)opcode, false))
            return opsi_fail(OPS_ERR_UNSUPPORTED,
                             "%s is computed in double, which this libops was built without",
                             function_names[opcode]);
#endif
        struct node node = {.opcode = (uint8_t)opcode};
        parser->at += length;
        TRY(parse_list(parser, node.argument, OPCODE_ARITY(opcode), function_names[opcode]));
        return add_node(parser, value, node);
    }
    return refuse(parser,
                  "unknown name '%.*s'; inputs are x0 to x7, parameters p0 to p3, and functions are in "
                  "lower case",
                  length < 32 ? (int)length : 32, name);
}

static ops_status parse_signed(struct parser *parser, uint8_t *value)
{
    double sign = 1;
    for (; peek(parser) == '-' || peek(parser) == '+'; parser->at++)
        sign = *parser->at == '-' ? -sign : sign;
    if (*parser->at == '.' || strspn(parser->at, digits) > 0)
        return parse_number(parser, value, sign);
    if (is_word(parser->at, strspn(parser->at, name_characters), "inf")) {
        parser->at += strlen("inf");
        return add_number(parser, value, sign * INFINITY);
    }
    TRY(*parser->at == '(' ? parse_list(parser, value, 1, NULL) : parse_name(parser, value));
    return sign > 0 ? OPS_OK : add_node(parser, value, (struct node){OP_NEGATE, {*value}, 0});
}

static const struct infix *infix_at(struct parser *parser)
{
    peek(parser);
    for (size_t i = 0; i < sizeof infixes / sizeof *infixes; i++)
        if (strncmp(parser->at, infixes[i].text, strlen(infixes[i].text)) == 0)
            return &infixes[i];
    return NULL;
}

/* Values joined by operators of this precedence or higher, from left to right. */
static ops_status parse_joined(struct parser *parser, uint8_t *value, int lowest)
{
    TRY(parse_signed(parser, value));
    for (const struct infix *infix; (infix = infix_at(parser)) && infix->precedence >= lowest;) {
        struct node node = {.opcode = infix->opcode};
        parser->at += strlen(infix->text);
        node.argument[infix->swapped] = *value;
        TRY(parse_joined(parser, &node.argument[!infix->swapped], infix->precedence + 1));
        TRY(add_node(parser, value, node));
    }
    return OPS_OK;
}

/* Emits the code for a value, using temporaries from `target` up. Returns the slot that then holds it. */
static uint8_t emit(const struct parser *parser, uint8_t value, uint8_t target)
{
    if (value < FIRST_NODE)
        return value;
    const struct node *const node = &parser->node[value - FIRST_NODE];
    struct instruction instruction = {.opcode = node->opcode, .target = target};
    int order[3];
    const int arity = evaluation_order(parser, node, order);
    for (int held = 0; held < arity; held++)
        instruction.source[order[held]] = emit(parser, node->argument[order[held]], (uint8_t)(target + held));
    for (int unused = arity; unused < 3; unused++)
        instruction.source[unused] = instruction.source[0];
    parser->program->code[parser->program->length++] = instruction;
    return target;
}
/* NOLINTEND(misc-no-recursion) */

ops_status opsi_parse(struct program *program, const char *text)
{
    *program = (struct program){.constant_count = MAX_PARAMETERS};
    struct parser parser = {.text = text, .at = text, .program = program};
    if (strnlen(text, MAX_LENGTH + 1) > MAX_LENGTH) {
        parser.at += MAX_LENGTH;
        return refuse(&parser, "more than %d characters", MAX_LENGTH);
    }
    uint8_t root = 0;
    TRY(parse_joined(&parser, &root, EQUALITY));
    if (peek(&parser) != '\0')
        return expected(&parser, "an operator");
    if (root < FIRST_NODE)
        TRY(add_node(&parser, &root, (struct node){OP_COPY, {root}, 0}));
    program->temporaries = (uint8_t)temporaries_of(&parser, root);
    emit(&parser, root, FIRST_TEMPORARY);
    opsi_classify(program);
    return OPS_OK;
}
