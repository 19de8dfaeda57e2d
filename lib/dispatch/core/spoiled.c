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
    case NO_SHAPE: return opsi_fail(OPS_ERR_ARGUMENT, "%s was made by ops_dense with a NULL shape", name);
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
    default: return opsi_fail(OPS_ERR_ARGUMENT, "%s is a slice or transpose of a packed tensor", name);
    }
}
