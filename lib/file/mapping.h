/* Contract: all that ops-file asks of the operating system. The fuzzers replace it. */
#ifndef OPS_FILE_MAPPING_H
#define OPS_FILE_MAPPING_H

#include "ops.h"

/* Reading one byte may make this much of a file resident, if the page cache holds it as one huge page. */
enum { MAPPED_AT_ONCE = 2 << 20 };

struct mapping {
    const char *bytes;
    size_t size;
};

/* Only a regular file that is not empty can be mapped. */
ops_status opsi_file_map(struct mapping *mapping, const char *path);
void opsi_file_unmap(const struct mapping *mapping);

/* Hints about a range of a mapping. Released bytes can still be read: they come from the file again. */
void opsi_file_will_read(const struct mapping *mapping, size_t offset, size_t size);
void opsi_file_release(const struct mapping *mapping, size_t offset, size_t size);

#endif
