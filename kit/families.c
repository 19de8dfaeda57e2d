/* The table of families. A row here puts one in t/families.t, opstool check and opstool bench. */
#include "kit/families.h"

#include "kit/tap.h"

#include <string.h>

extern const struct family_kit product_family, map_family, rows_family, indexing_family, attention_family,
    conv_family;

static const struct family_kit *const families[] = {
    &product_family, &map_family, &rows_family, &indexing_family, &attention_family, &conv_family,
};

const struct op *next_op(const struct op *previous)
{
    bool passed_it = !previous;
    for (int i = 0; i < COUNT(families); i++)
        for (const struct op *op = families[i]->ops; op->name; op++) {
            if (passed_it)
                return op;
            passed_it = op == previous;
        }
    return NULL;
}

const struct op *op_named(const char *name)
{
    for (const struct op *op = next_op(NULL); op; op = next_op(op))
        if (strcmp(op->name, name) == 0)
            return op;
    give_up("no operator has that name");
}

static void reproducible_results(void)
{
    for (int i = 0; i < COUNT(families); i++)
        if (families[i]->check_reproducible)
            families[i]->check_reproducible();
}

bool run_family_checks(void)
{
    for (int i = 0; i < COUNT(families); i++)
        for (const struct named_check *check = families[i]->checks; check->name; check++) {
            run_test(check->name, check->run, true);
            if (!next_target(NULL))
                return false;
        }
    RUN_ON_TARGETS(reproducible_results);
    return true;
}
