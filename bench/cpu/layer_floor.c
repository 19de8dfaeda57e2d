/* The floor in a product race. */
#include "floor.h"
#include "layer.h"

bool read_prepare(const struct entry *entry)
{
    static struct operands o;
    operands_make(&o, entry);
    operands_replicate(&o, entry, o.weights.data, tensor_bytes(o.weights));
    return floor_read_start((struct reading){o.sets, tensor_bytes(o.weights), o.set_size, o.set_count},
                            entry->threads);
}

void read_call(int64_t number)
{
    floor_read(number);
}

bool peak_prepare(const struct entry *entry)
{
    const struct layer *const layer = entry->work;
    return floor_peak_start((double)(layer->m * layer->n * layer->k), entry->threads);
}

void peak_call(int64_t number)
{
    floor_peak(number);
}
