/* Contract: JSON from a stranger, at a bounded cost. */
#ifndef OPS_FILE_JSON_H
#define OPS_FILE_JSON_H

#include "file/contents.h"

#include <cjson/cJSON.h>

/* Parses the object that fills a range of a part. The caller gives it to cJSON_Delete. */
ops_status opsi_file_parse_json(cJSON **object, const struct part *part, size_t start, size_t size);

#endif
