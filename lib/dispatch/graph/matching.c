/* Matches axes by their strides. */
#include "os/for_size.h"

#include "dispatch/graph/matching.h"

/* The axis with the longest stride that is no longer, or -1. */
static int axis_within(const struct map *map, const struct operand *operand, int64_t stride)
{
    int best = -1;
    for (int axis = 0; axis < map->rank; axis++)
        if (operand->stride[axis] > 0 && operand->stride[axis] <= stride &&
            (best < 0 || operand->stride[axis] > operand->stride[best]))
            best = axis;
    return best;
}

bool opsi_match(struct matching *matching, const struct operand *out, const int64_t shape[OPS_MAX_RANK],
                const struct map *reader, const struct operand *input)
{
    if (input->data != out->data || input->dtype != out->dtype)
        return false;
    *matching = (struct matching){0};
    int64_t elements = 1;
    int64_t last[OPS_MAX_RANK] = {0}; /* the furthest that those steps go on each of the reader's axes */
    for (int own = 0; own < OPS_MAX_RANK; own++) {
        if (shape[own] == 1)
            continue;
        const int axis = axis_within(reader, input, out->stride[own]);
        if (axis < 0 || out->stride[own] % input->stride[axis] != 0)
            return false;
        matching->axis[own] = axis;
        matching->steps[own] = out->stride[own] / input->stride[axis];
        last[axis] += matching->steps[own] * (shape[own] - 1);
        if (last[axis] >= reader->shape[axis])
            return false;
        elements *= shape[own];
    }
    return elements == size_of_axes(reader, 0, reader->rank);
}

struct operand opsi_on_matched_axes(const struct matching *matching, const struct operand *operand)
{
    struct operand moved = *operand;
    for (int own = 0; own < OPS_MAX_RANK; own++)
        moved.stride[own] = operand->stride[matching->axis[own]] * matching->steps[own];
    return moved;
}
