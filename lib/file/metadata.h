/* Contract: a key's values, for a reader that depends on them. */
#ifndef OPS_FILE_METADATA_H
#define OPS_FILE_METADATA_H

#include "file/contents.h"

ops_status opsi_file_integer_of(const struct key *key, int64_t index, int64_t *value);

#endif
