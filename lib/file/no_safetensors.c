/* Stands in for the safetensors reader in a build without cJSON. */
#include "file/safetensors.h"

ops_status opsi_file_read_safetensors_index(ops_file *file)
{
    (void)file;
    return fail(OPS_ERR_UNSUPPORTED, "safetensors was left out of this build, which lacks cJSON; install it "
                                     "(libcjson-dev on Debian) and build libops again");
}

ops_status opsi_file_read_safetensors_part(ops_file *file, const struct part *part)
{
    (void)part;
    return opsi_file_read_safetensors_index(file);
}
