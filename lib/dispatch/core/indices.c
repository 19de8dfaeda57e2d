/* Checks the type of indices and, on the host, their values. */
#include "dispatch/core/indices.h"

#include "dispatch/core/backend.h"

ops_status opsi_indices_check(struct argument *argument, const ops_tensor *tensor, const char *name)
{
    TRY(opsi_storage_check(argument, tensor, name));
    if (!is_index_type(tensor->dtype))
        return opsi_fail(OPS_ERR_UNSUPPORTED, "%s is %s; it must be i32 or i64", name,
                         type_of(tensor->dtype)->name);
    return OPS_OK;
}

ops_status opsi_check_index_range(const ops_handle *handle, const struct argument *indices,
                                  struct index_range range)
{
    if (!handle->backend->runs_at_once || is_empty(indices))
        return OPS_OK;
    const ops_tensor *const tensor = indices->tensor;
    const struct operand operand = {.data = tensor->data, .dtype = tensor->dtype};
    ops_tensor place = {.rank = tensor->rank};
    for (int64_t offset = 0;;) {
        const int64_t index = index_at(&operand, offset);
        if (index < range.lowest || index > range.highest)
            return opsi_fail(OPS_ERR_ARGUMENT, "%s%s is %lld, but %s has %lld %s", indices->name,
                             tensor->rank ? opsi_shape_text(&place).text : "", (long long)index, range.owner,
                             (long long)range.count, range.things);
        int axis = tensor->rank - 1;
        for (; axis >= 0 && (tensor->stride[axis] == 0 || place.shape[axis] + 1 == tensor->shape[axis]);
             axis--) {
            offset -= place.shape[axis] * tensor->stride[axis];
            place.shape[axis] = 0;
        }
        if (axis < 0)
            return OPS_OK;
        place.shape[axis]++;
        offset += tensor->stride[axis];
    }
}
