/* oneDNN in a product race: a matmul primitive with a bias, made once, on weights as given or in its own
 * layout. */
#include "config.h"

#include "cpu.h"
#include "kit/families/product.h"

#include <stdio.h>

#ifdef HAVE_ONEDNN
#include <dlfcn.h>
#include <dnnl.h>

static const struct operands *const o = &trial.operands;
static dnnl_engine_t engine;
static dnnl_stream_t stream;
static dnnl_primitive_t matmul;
static dnnl_exec_arg_t arguments[4];

static void check(dnnl_status_t status)
{
    if (status != dnnl_success)
        give_up("a call to oneDNN failed");
}

static dnnl_memory_desc_t describe(int64_t rows, int64_t columns, int32_t dtype, dnnl_format_tag_t tag)
{
    dnnl_memory_desc_t description;
    check(dnnl_memory_desc_create_with_tag(&description, 2, (dnnl_dims_t){rows, columns},
                                           dtype == OPS_F32 ? dnnl_f32 : dnnl_bf16, tag));
    return description;
}

static dnnl_exec_arg_t argument(int role, const_dnnl_memory_desc_t description, void *data)
{
    dnnl_memory_t memory;
    check(dnnl_memory_create(&memory, description, engine, data));
    return (dnnl_exec_arg_t){role, memory};
}

/* Gives the trial copies of its weights in oneDNN's layout. */
static void reorder_weights(const_dnnl_memory_desc_t from, const_dnnl_memory_desc_t to, bool cold)
{
    dnnl_primitive_desc_t plan;
    dnnl_primitive_t reorder;
    trial.weights = take_copies(&trial.site, dnnl_memory_desc_get_size(to), cold);
    const dnnl_exec_arg_t both[] = {argument(DNNL_ARG_FROM, from, o->in[WEIGHTS].data),
                                    argument(DNNL_ARG_TO, to, trial.weights.first)};
    check(dnnl_reorder_primitive_desc_create(&plan, from, engine, to, engine, NULL));
    check(dnnl_primitive_create(&reorder, plan));
    check(dnnl_primitive_execute(reorder, stream, COUNT(both), both));
    check(dnnl_stream_wait(stream));
    spread_copies(&trial.site, &trial.weights);
}

bool onednn_prepare(const struct entry *entry)
{
    void (*set_threads)(int);
    *(void **)&set_threads = dlsym(RTLD_DEFAULT, "omp_set_num_threads");
    if (!set_threads)
        give_up("this oneDNN does not use OpenMP, so its threads cannot be counted");
    set_threads(entry->threads);
    struct work work = column_of(entry)->work;
    work.cold = false; /* until the weights are reordered */
    if (!operands_make(work, NULL))
        return false;
    check(dnnl_engine_create(&engine, dnnl_cpu, 0));
    check(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags));

    const unsigned options = column_of(entry)->options;
    const int64_t m = work.shape.size[0], n = work.shape.size[1], k = work.shape.size[2];
    dnnl_memory_desc_t x = describe(m, k, work.type, dnnl_ab), y = describe(m, n, OPS_F32, dnnl_ab);
    dnnl_memory_desc_t bias = describe(1, n, OPS_F32, dnnl_ab);
    dnnl_memory_desc_t given = describe(k, n, work.weight_type, options & BY_K ? dnnl_ab : dnnl_ba);
    dnnl_memory_desc_t asked =
        options & PACKED ? describe(k, n, work.weight_type, dnnl_format_tag_any) : given;
    dnnl_primitive_desc_t plan;
    if (dnnl_matmul_primitive_desc_create(&plan, engine, x, asked, bias, y, NULL) != dnnl_success)
        return false;
    check(dnnl_primitive_create(&matmul, plan));
    const_dnnl_memory_desc_t chosen = dnnl_primitive_desc_query_md(plan, dnnl_query_weights_md, 0);
    reorder_weights(given, chosen, column_of(entry)->work.cold);
    arguments[0] = argument(DNNL_ARG_WEIGHTS, chosen, trial.weights.first);
    arguments[1] = argument(DNNL_ARG_SRC, x, o->in[0].data);
    arguments[2] = argument(DNNL_ARG_BIAS, bias, o->in[BIAS].data);
    arguments[3] = argument(DNNL_ARG_DST, y, o->out.data);
    return operands_check(entry);
}

void onednn_call(int64_t number)
{
    if (trial.weights.count > 1)
        check(dnnl_memory_set_data_handle(arguments[0].memory, copy_for(&trial.weights, number)));
    check(dnnl_primitive_execute(matmul, stream, COUNT(arguments), arguments));
}

void onednn_describe(void)
{
    printf("# oneDNN %d.%d.%d\n", dnnl_version()->major, dnnl_version()->minor, dnnl_version()->patch);
}
#else
bool onednn_prepare(const struct entry *entry)
{
    (void)entry;
    return false;
}

void onednn_call(int64_t number)
{
    (void)number;
}

void onednn_describe(void)
{
    puts("# no oneDNN; see --with-peers");
}
#endif
