/* Reads a sharded model through its index, whose weight_map gives the file of each tensor. */
#include "file/format.h"
#include "file/json.h"
#include "file/safetensors.h"

#include <stdlib.h>

/* The weight_map, copied so that its tree is gone before a shard's is built. */
struct weight_map {
    struct listing {
        const char *tensor, *shard;
    } * listings;
    size_t count;
};

static ops_status copy_listing(ops_file *file, struct listing *listing, const cJSON *item)
{
    const char *const shard = cJSON_GetStringValue(item);
    if (!shard)
        return bad_file("its shard is not a string");
    /* Links are followed, because Hugging Face's cache is made of them. */
    if (strchr(shard, '/'))
        return bad_file("its shard, " NAME ", must be a name in the index's own folder", shard);
    listing->tensor = opsi_file_keep_text(file, item->string, strlen(item->string));
    listing->shard = opsi_file_keep_text(file, shard, strlen(shard));
    return listing->tensor && listing->shard ? OPS_OK : OPS_ERR_MEMORY;
}

static ops_status copy_weight_map(ops_file *file, struct weight_map *map, const cJSON *index)
{
    const cJSON *const object = cJSON_GetObjectItemCaseSensitive(index, "weight_map");
    if (!cJSON_IsObject(object))
        return bad_file("it is JSON with no weight_map, so neither a model nor the index of one");
    map->listings = opsi_file_keep(file, (uint64_t)cJSON_GetArraySize(object), sizeof *map->listings);
    if (!map->listings)
        return OPS_ERR_MEMORY;
    for (const cJSON *item = object->child; item; item = item->next)
        TRY(about("tensor", item->string, copy_listing(file, &map->listings[map->count++], item)));
    return OPS_OK;
}

static ops_status read_shard(ops_file *file, const char *name)
{
    const char *const index_path = file->parts[0]->path;
    const size_t folder_length = (size_t)(base_name(index_path) - index_path), name_size = strlen(name) + 1;
    char *const path = opsi_file_keep(file, folder_length + name_size, 1);
    if (!path)
        return OPS_ERR_MEMORY;
    memcpy(path, index_path, folder_length);
    memcpy(path + folder_length, name, name_size);
    const struct part *part;
    TRY(opsi_file_add_part(file, &part, path));
    TRY(opsi_file_expect_format(&part->mapping, FORMAT_SAFETENSORS));
    return opsi_file_read_safetensors_part(file, part);
}

static int by_shard(const void *first, const void *second)
{
    const struct listing *const a = first, *const b = second;
    return strcmp(a->shard, b->shard);
}

ops_status opsi_file_read_safetensors_index(ops_file *file)
{
    cJSON *index;
    struct weight_map map = {0};
    TRY(opsi_file_parse_json(&index, file->parts[0], 0, file->parts[0]->mapping.size));
    const ops_status copied = copy_weight_map(file, &map, index);
    cJSON_Delete(index);
    TRY(copied);

    qsort(map.listings, map.count, sizeof *map.listings, by_shard);
    const struct listing *const end = map.listings + map.count;
    for (const struct listing *listing = map.listings; listing < end; listing++)
        if (listing == map.listings || by_shard(listing - 1, listing) != 0)
            TRY(within(listing->shard, read_shard(file, listing->shard)));
    TRY(opsi_file_sort_names(file));
    for (const struct listing *listing = map.listings; listing < end; listing++) {
        const struct tensor *const tensor = opsi_file_find_tensor(file, listing->tensor);
        if (!tensor || strcmp(base_name(tensor->part->path), listing->shard) != 0)
            return bad_file("it puts tensor " NAME " in " NAME ", which lacks it", listing->tensor,
                            listing->shard);
    }
    return OPS_OK;
}
