/* Lists of types, and conversions by the oracle's own reader and writer. */
#include "kit/types.h"

#include "kit/basics.h"
#include "os/float_mode.h"
#include "reference/oracle.h"

#include <math.h>
#include <string.h>

ops_dtype next_type(type_list *list, int32_t previous)
{
    for (int32_t dtype = previous + 1; dtype < DTYPE_LIMIT; dtype++)
        if (is_built(dtype) && list(dtype))
            return (ops_dtype)dtype;
    return 0;
}

int type_count(type_list *list)
{
    int count = 0;
    FOR_EACH_TYPE(dtype, list)
        count++;
    return count;
}

ops_dtype type_at(type_list *list, int64_t index)
{
    const int count = type_count(list);
    ops_dtype dtype = 0;
    for (int64_t i = 0; count > 0 && i <= index % count; i++)
        dtype = next_type(list, dtype);
    return dtype;
}

ops_dtype random_type(type_list *list)
{
    return type_at(list, random_in(0, type_count(list) - 1));
}

double unit_roundoff(ops_dtype dtype)
{
    return dtype == OPS_F64 ? 0x1p-53 : dtype == OPS_F32 ? 0x1p-24 : dtype == OPS_F16 ? 0x1p-11 : 0x1p-8;
}

void decode_values(ops_dtype dtype, const void *dense, double *values, int64_t count)
{
    const float_mode callers = enter_default_mode();
    const unsigned char *group = dense;
    for (int64_t done = 0; done < count; group += dtype_bytes(dtype))
        for (int i = 0; i < dtype_group(dtype); i++)
            values[done++] =
                has_blocks(dtype) ? opsi_oracle_read_block(dtype, group, i) : opsi_oracle_read(dtype, group);
    restore_mode(callers);
}

char *encode_values(ops_dtype dtype, double *values, int64_t count)
{
    if (!type_of(dtype)->writable)
        give_up("values were to be stored in a type that can only be read");
    unsigned char *const dense = temporary(dense_bytes(dtype, count));
    const float_mode callers = enter_default_mode();
    for (int64_t i = 0; i < count; i += dtype_group(dtype))
        if (has_blocks(dtype))
            opsi_oracle_write_block(dtype, dense + dense_bytes(dtype, i), values + i);
        else
            opsi_oracle_write(dtype, dense + dense_bytes(dtype, i), values[i]);
    restore_mode(callers);
    decode_values(dtype, dense, values, count);
    return (char *)dense;
}

char *encode_integers(ops_dtype dtype, const int64_t *integers, int64_t count)
{
    char *const dense = temporary(dense_bytes(dtype, count));
    for (int64_t i = 0; i < count; i++)
        opsi_oracle_write_integer(dtype, dense + dense_bytes(dtype, i), integers[i]);
    return dense;
}

int64_t index_in(ops_tensor vector, int64_t number)
{
    const int64_t offset = vector.rank == 1 && vector.shape[0] > 1 ? number * vector.stride[0] : 0;
    return opsi_oracle_read_integer(vector.dtype, (char *)vector.data + offset * dtype_size(vector.dtype));
}

/* The table does not say, so they are found by experiment: only there do 16 ones make a weight NaN. */
struct scales scales_of(ops_dtype dtype)
{
    struct scales scales = {0};
    unsigned char *const block = temporary(dtype_bytes(dtype));
    for (size_t at = 0; has_blocks(dtype) && at + 2 <= dtype_bytes(dtype); at += 2) {
        memset(block + at, 0xFF, 2);
        if (isnan(opsi_oracle_read_block(dtype, block, 0)) && scales.count < COUNT(scales.offset))
            scales.offset[scales.count++] = at;
        memset(block + at, 0, 2);
    }
    return scales;
}
