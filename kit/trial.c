/* Repeats a tile into operands of any size, and judges the outputs by it. */
#include "kit/trial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct site host_site(const ops_context *ctx)
{
    return (struct site){.ctx = ctx, .take = allocate, .cold_bytes = COLD_BYTES, .alignment = PAGE_BYTES};
}

static void copy_within(const struct site *site, char *to, const char *from, size_t size)
{
    if (site->copy) {
        site->copy(to, from, size);
    } else if (ops_handle_device(site->ctx->handle) != OPS_DEVICE_CUDA) {
        memcpy(to, from, size);
    } else {
        void *const host = allocate(size);
        must(ops_download(site->ctx, host, from, size));
        must(ops_upload(site->ctx, to, host, size));
        free(host);
    }
}

/* Fills memory with what is at its start, by doubling. It waits, since weights may be OPS_CONSTANT next. */
static void repeat(const struct site *site, char *memory, size_t done, size_t size)
{
    for (size_t more; done < size; done += more) {
        more = done < size - done ? done : size - done;
        copy_within(site, memory + done, memory, more);
    }
    must(ops_sync(site->ctx));
}

struct copies take_copies(const struct site *site, size_t bytes, bool cold)
{
    const int64_t pitch = round_up((int64_t)bytes, (int64_t)site->alignment);
    int64_t count = cold ? round_up((int64_t)site->cold_bytes, pitch) / pitch : 1;
    count = site->most_copies && count > site->most_copies ? site->most_copies : count;
    return (struct copies){site->take((size_t)(count * pitch)), bytes, (size_t)pitch, count};
}

void spread_copies(const struct site *site, const struct copies *copies)
{
    repeat(site, copies->first, copies->pitch, (size_t)copies->count * copies->pitch);
}

/* Elements that lie together, both in a dense tensor and in its tile. */
struct run {
    int64_t in_tile, length;
};

/* `at` is 0, or where a run ended. */
static struct run run_at(const ops_tensor *whole, const ops_tensor *tile, int64_t at)
{
    struct run run = {0, 1};
    for (int axis = 0; axis < whole->rank; axis++) {
        const int64_t index = at / whole->stride[axis] % whole->shape[axis],
                      left = whole->shape[axis] - index;
        const int64_t period = tile->shape[axis];
        run.in_tile += index % period * tile->stride[axis];
        if (axis == 0 || period < whole->shape[axis])
            run.length = (period < left ? period : left) * tile->stride[axis];
    }
    return run;
}

/* How many elements there are before the first axis repeats. The host handles a band at a time. */
static int64_t band_of(const ops_tensor *whole, const ops_tensor *tile)
{
    return tile->shape[0] * whole->stride[0];
}

static void fill_from_tile(const struct site *site, const ops_tensor *whole, const struct array *tile)
{
    const ops_dtype dtype = whole->dtype;
    const int64_t count = band_of(whole, &tile->view);
    char *const band = allocate(dense_bytes(dtype, count));
    for (int64_t at = 0; at < count;) {
        const struct run run = run_at(whole, &tile->view, at);
        memcpy(band + dense_bytes(dtype, at), tile->memory + dense_bytes(dtype, run.in_tile),
               dense_bytes(dtype, run.length));
        at += run.length;
    }
    must(ops_upload(site->ctx, whole->data, band, dense_bytes(dtype, count)));
    repeat(site, whole->data, dense_bytes(dtype, count), (size_t)bytes_in(*whole));
    free(band);
}

/* The answer is worked out in f64, which hides whether the library takes these types and flags. */
static ops_status try_on_zeros(struct work work)
{
    if (work.shape.rank > 1) /* even one sequence of attention may be too much for the oracle */
        work.shape.size[0] = work.op->takes & TAKES_CACHE ? 0 : 1;
    struct operands o = work_operands(&work);
    o.out.data = temporary((size_t)elements_in(o.out) * sizeof(double));
    for (int i = 0; i < o.count; i++)
        o.in[i].data = temporary((size_t)elements_in(o.in[i]) * sizeof(double));
    return work.op->call(&oracle, &work, &o);
}

/* Slack for timed data is an estimate and no promise, so the store gets the most that it can be off. */
static void allow_for_the_store(const struct answer *answer, const struct array *out)
{
    for (int64_t i = 0; answer->slack && i < out->count; i++) {
        const double wanted = answer->wanted[i];
        const double margin = answer->slack[i] + unit_roundoff(out->view.dtype) * fabs(wanted);
        if (isfinite(wanted)) {
            answer->low[i] = fmin(answer->low[i], wanted - margin);
            answer->high[i] = fmax(answer->high[i], wanted + margin);
        }
    }
}

ops_status trial_plan(struct trial *trial, struct work work)
{
    const struct rules *const rules = work.op->rules;
    *trial = (struct trial){.work = settled(work), .tile = {.work = settled(work), .timed = true}};
    struct job *const tile = &trial->tile;
    tile->work.shape = rules->tile(&work);
    const ops_status status = try_on_zeros(tile->work);
    if (status != OPS_OK)
        return status;

    const struct operands o = work_operands(&tile->work);
    random_restart(1); /* so that all contenders get the same values */
    tile->out = array_new(o.out.dtype, shape_of(&o.out), DENSE, NANS);
    for (int i = 0; i < o.count; i++)
        tile->in[i] = rules->timed_input(&tile->work, i, o.in[i].dtype, shape_of(&o.in[i]));
    trial->answer = answer_to(tile);
    allow_for_the_store(&trial->answer, tile->out);
    return OPS_OK;
}

static void place_weights(struct trial *trial)
{
    const struct work *const work = &trial->work;
    const struct site *const site = &trial->site;
    ops_tensor *const weights = &trial->operands.in[WEIGHTS];
    size_t size = (size_t)bytes_in(*weights);
    trial->weights = take_copies(site, size, work->cold && !work->packed);
    weights->data = trial->weights.first;
    fill_from_tile(site, weights, trial->tile.in[WEIGHTS]);
    if (work->packed) {
        must(pack_weights(site->ctx, work, weights, NULL, &size));
        trial->weights = take_copies(site, size, work->cold);
        must(pack_weights(site->ctx, work, weights, trial->weights.first, &size));
    }
    spread_copies(site, &trial->weights);
    trial->weights.first = weights->data; /* which packing may have aligned */
    weights->flags |= work->constant ? OPS_CONSTANT : 0;
}

/* Each copy holds the keys and then the values. */
static void place_cache(struct trial *trial)
{
    ops_tensor *const cache = &trial->operands.in[WEIGHTS];
    const size_t half = (size_t)round_up((int64_t)bytes_in(*cache), (int64_t)trial->site.alignment);
    trial->weights = take_copies(&trial->site, 2 * half, trial->work.cold);
    for (int i = 0; i < 2; i++) {
        cache[i].data = trial->weights.first + (size_t)i * half;
        fill_from_tile(&trial->site, &cache[i], trial->tile.in[WEIGHTS + i]);
    }
    spread_copies(&trial->site, &trial->weights);
}

void trial_place(struct trial *trial, struct site site)
{
    struct operands *const o = &trial->operands;
    trial->site = site;
    trial->weights.count = 1;
    *o = work_operands(&trial->work);
    o->out.data = site.take((size_t)bytes_in(o->out));
    const int stored = stored_inputs(trial->work.op);
    for (int i = 0; i < o->count; i++)
        if (i == WEIGHTS && stored > 0) {
            (stored == 1 ? place_weights : place_cache)(trial);
        } else if (i < WEIGHTS || i >= WEIGHTS + stored) {
            o->in[i].data = site.take((size_t)bytes_in(o->in[i]));
            fill_from_tile(&site, &o->in[i], trial->tile.in[i]);
        }
}

/* `right` is a tile of outputs that have been accepted. Most runs equal it, and need not be decoded. */
static int64_t faults_in_run(const struct trial *trial, char *right, const char *got, struct run run)
{
    const ops_dtype dtype = trial->operands.out.dtype;
    right += dense_bytes(dtype, run.in_tile);
    if (memcmp(right, got, dense_bytes(dtype, run.length)) == 0)
        return 0;
    const size_t size = dtype_bytes(dtype);
    int64_t faults = 0;
    for (int64_t i = run.in_tile; i < run.in_tile + run.length; i++, right += size, got += size) {
        double value;
        decode_values(dtype, got, &value, 1);
        if (memcmp(right, got, size) == 0 || answer_allows(&trial->answer, i, value) ||
            (trial->excuse && trial->excuse(&trial->tile, i, value, trial->answer.wanted[i])))
            memcpy(right, got, size);
        else
            faults++;
    }
    return faults;
}

int64_t trial_faults(struct trial *trial, void (*call)(int64_t number))
{
    const ops_tensor *const out = &trial->operands.out;
    const struct array *const tile = trial->tile.out;
    fill_from_tile(&trial->site, out, tile);
    call(trial->weights.count - 1);

    const size_t exact_bytes = dense_bytes(OPS_F64, tile->count);
    char *const right = encode_values(
        out->dtype, memcpy(temporary(exact_bytes), trial->answer.wanted, exact_bytes), tile->count);
    const int64_t count = (int64_t)elements_in(*out), most = band_of(out, &tile->view);
    char *const band = temporary(dense_bytes(out->dtype, most));
    int64_t faults = 0;
    for (int64_t start = 0; start < count; start += most) {
        const int64_t length = most < count - start ? most : count - start;
        must(ops_download(trial->site.ctx, band, (char *)out->data + dense_bytes(out->dtype, start),
                          dense_bytes(out->dtype, length)));
        for (int64_t at = 0; at < length;) {
            const struct run run = run_at(out, &tile->view, start + at);
            faults += faults_in_run(trial, right, band + dense_bytes(out->dtype, at), run);
            at += run.length;
        }
    }
    return faults;
}
