/* Maps files, and says which of their pages should be resident. */
#include "config.h"

#include "file/mapping.h"

#include "file/failure.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static ops_status map_descriptor(struct mapping *mapping, int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return bad_file("%s", strerror(errno));
    if (S_ISDIR(status.st_mode))
        return bad_file("it is a folder; name the .gguf, .safetensors or .safetensors.index.json file in it");
    if (!S_ISREG(status.st_mode))
        return bad_file("it is not a regular file; a pipe or a device cannot be mapped");
    if (status.st_size == 0)
        return bad_file("it is empty");
    const unsigned long long size = (unsigned long long)status.st_size;
    if (size > PTRDIFF_MAX)
        return fail(OPS_ERR_MEMORY, "its %llu bytes are more than this system can address", size);
    const void *const bytes = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED) {
        const int cause = errno;
        return fail(cause == ENOMEM ? OPS_ERR_MEMORY : OPS_ERR_FILE, "its %llu bytes cannot be mapped: %s",
                    size, strerror(cause));
    }
    *mapping = (struct mapping){bytes, (size_t)size};
    return OPS_OK;
}

ops_status opsi_file_map(struct mapping *mapping, const char *path)
{
    /* Without O_NONBLOCK, opening a FIFO waits for a writer. */
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (descriptor < 0)
        return bad_file("%s", strerror(errno));
    const ops_status status = map_descriptor(mapping, descriptor);
    close(descriptor);
    return status;
}

void opsi_file_unmap(const struct mapping *mapping)
{
    munmap((void *)mapping->bytes, mapping->size);
}

/* The range is widened to whole units. That cannot harm a neighbour, because nothing writes to a mapping. */
static void advise(const struct mapping *mapping, size_t offset, size_t size, size_t unit, int advice)
{
    const size_t start = offset / unit * unit, end = (offset + size + unit - 1) / unit * unit;
    madvise((void *)(mapping->bytes + start), (end < mapping->size ? end : mapping->size) - start, advice);
}

void opsi_file_will_read(const struct mapping *mapping, size_t offset, size_t size)
{
#ifdef MADV_POPULATE_READ
    const int advice = MADV_POPULATE_READ; /* one call in place of a fault for every few pages */
#else
    const int advice = MADV_WILLNEED;
#endif
    advise(mapping, offset, size, (size_t)sysconf(_SC_PAGESIZE), advice);
}

void opsi_file_release(const struct mapping *mapping, size_t offset, size_t size)
{
    advise(mapping, offset, size, MAPPED_AT_ONCE, MADV_DONTNEED);
}
