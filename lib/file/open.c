/* Opens a file with the reader of its format. */
#include "file/format.h"
#include "file/gguf.h"
#include "file/safetensors.h"

#include <stdlib.h>

static ops_status read_model(ops_file *file, const char *path)
{
    const char *const kept_path = opsi_file_keep_text(file, path, strlen(path));
    if (!kept_path)
        return OPS_ERR_MEMORY;
    const struct part *part;
    enum format format;
    TRY(opsi_file_add_part(file, &part, kept_path));
    TRY(opsi_file_format(&part->mapping, &format));
    if (format == FORMAT_GGUF)
        return opsi_file_read_gguf(file);
    if (format == FORMAT_JSON)
        return opsi_file_read_safetensors_index(file);
    TRY(opsi_file_read_safetensors_part(file, part));
    return opsi_file_sort_names(file);
}

static ops_status open_file(ops_file **file, const char *path)
{
    TRY(not_null(file));
    *file = NULL;
    TRY(not_null(path));
    ops_file *const opened = calloc(1, sizeof *opened);
    if (!opened)
        return within(path, fail(OPS_ERR_MEMORY, "there is no memory to open it"));
    const ops_status status = read_model(opened, path);
    if (status == OPS_OK)
        *file = opened;
    else
        ops_file_close(opened);
    return within(path, status);
}

ops_status ops_file_open(ops_file **file, const char *path)
{
    return within(__func__, open_file(file, path));
}
