/* Optional: views a DLPack tensor as an ops_tensor. It needs DLPack's own header. See ops_from_dlpack(3).
 * SPDX-License-Identifier: MIT */
#ifndef OPS_DLPACK_H
#define OPS_DLPACK_H

#include <dlpack/dlpack.h>
#include <ops.h>

/* 0 if libops has no such type. */
static inline int32_t opsi_dlpack_dtype(DLDataType type)
{
    if (type.lanes != 1)
        return 0;
    if (type.code == kDLFloat)
        return type.bits == 16 ? OPS_F16 : type.bits == 32 ? OPS_F32 : type.bits == 64 ? OPS_F64 : 0;
    if (type.code == kDLBfloat && type.bits == 16)
        return OPS_BF16;
    if (type.code == kDLInt)
        return type.bits == 8 ? OPS_I8 : type.bits == 32 ? OPS_I32 : type.bits == 64 ? OPS_I64 : 0;
    return type.code == kDLUInt && type.bits == 8 ? OPS_U8 : 0;
}

static inline const char *opsi_dlpack_fault(const DLTensor *from, const ops_handle *handle)
{
    if (!from || !handle)
        return "the DLTensor or the handle is NULL";
    if (from->ndim < 0 || from->ndim > OPS_MAX_RANK)
        return "the DLTensor's ndim is not 0 to 6";
    if (from->ndim > 0 && !from->shape)
        return "the DLTensor's shape is NULL";
    if (opsi_dlpack_dtype(from->dtype) == 0)
        return "the DLTensor's dtype is not float16, bfloat16, float32, float64, int8, int32, int64 or "
               "uint8, "
               "in one lane";
    const DLDeviceType place = from->device.device_type;
    if (place == kDLCUDAHost || place == kDLCUDAManaged)
        return NULL;
    if (ops_handle_device(handle) == OPS_DEVICE_CUDA)
        return place == kDLCUDA ? NULL : "the handle is on a GPU, but the DLTensor is not in CUDA memory";
    return place == kDLCPU ? NULL : "the handle is on the CPU, but the DLTensor is not in host memory";
}

/* Returns NULL, or why the handle cannot use the tensor; *tensor is then one that every operator refuses. */
static inline const char *ops_from_dlpack(ops_tensor *tensor, const DLTensor *from, const ops_handle *handle)
{
    if (!tensor)
        return "the ops_tensor is NULL";
    const char *const fault = opsi_dlpack_fault(from, handle);
    if (fault) {
        *tensor = ops_dense(NULL, OPS_F32, -1, NULL);
        return fault;
    }
    const char *const data = from->data ? (const char *)from->data + from->byte_offset : NULL;
    *tensor = ops_dense(data, (ops_dtype)opsi_dlpack_dtype(from->dtype), from->ndim, from->shape);
    for (int axis = 0; from->strides && axis < tensor->rank; axis++)
        tensor->stride[axis] = from->strides[axis];
    return NULL;
}

#endif
