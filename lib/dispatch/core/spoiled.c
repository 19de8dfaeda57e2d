/* Words what a view helper found wrong. */
#include "dispatch/core/spoiled.h"

#include "dispatch/core/report.h"

ops_status opsi_refuse_spoiled(const ops_tensor *view, const char *name)
{
    const long long first = view->shape[0], second = view->shape[1], third = view->shape[2];
    switch (view->layout) {
    case BAD_RANK:
        return opsi_fail(OPS_ERR_ARGUMENT, "%s was made with rank %lld; ranks are 0 to %d", name, first,
                         OPS_MAX_RANK);
    case NO_SHAPE: return opsi_fail(OPS_ERR_ARGUMENT, "%s was made with a NULL shape", name);
    case BAD_AXIS:
        return opsi_fail(OPS_ERR_ARGUMENT, "%s was made from axis %lld of a tensor of rank %lld", name, first,
                         second);
    case BAD_RANGE:
        return opsi_fail(OPS_ERR_ARGUMENT,
                         "%s was sliced with start %lld and count %lld from an axis of %lld", name, first,
                         second, third);
    case TOO_LARGE: return opsi_fail(OPS_ERR_SHAPE, "%s was made with sizes or strides that overflow", name);
    case CUT_BLOCK:
        return opsi_fail(OPS_ERR_SHAPE,
                         "%s was sliced with start %lld and count %lld, which cuts a block of %lld", name,
                         first, second, third);
    case BAD_INDEX:
        return opsi_fail(OPS_ERR_ARGUMENT, "%s was selected at index %lld from an axis of %lld", name, first,
                         second);
    case NO_AXES: return opsi_fail(OPS_ERR_ARGUMENT, "%s was permuted with NULL axes", name);
    case REPEATED_AXIS:
        return opsi_fail(OPS_ERR_ARGUMENT, "%s was permuted with axis %lld twice", name, first);
    case FEWER_AXES:
        return opsi_fail(OPS_ERR_SHAPE, "%s was broadcast from rank %lld down to rank %lld", name, first,
                         second);
    case BAD_BROADCAST:
        return opsi_fail(OPS_ERR_SHAPE, "%s was broadcast from an axis of %lld to one of %lld", name, first,
                         second);
    case BAD_SIZES:
        return opsi_fail(OPS_ERR_SHAPE,
                         "%s was reshaped with sizes that overflow, or negative ones beside a single -1",
                         name);
    case BAD_COUNT:
        return opsi_fail(OPS_ERR_SHAPE, "%s was reshaped from %lld elements to %s%lld", name, first,
                         third ? "a multiple of " : "", second);
    case NEEDS_COPY:
        return opsi_fail(
            OPS_ERR_SHAPE,
            "%s was reshaped, but axis %lld does not carry on from the next; copy it with ops_copy first",
            name, first);
    default:
        return opsi_fail(OPS_ERR_ARGUMENT,
                         "%s is a slice or transpose of a packed tensor, or another view of one", name);
    }
}
