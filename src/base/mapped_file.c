/* A whole file, mapped for reading. */
#include "base/mapped_file.h"

#include <sys/mman.h>
#include <sys/stat.h>

struct mg_mapped_file mg_mapped_file_map(int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return (struct mg_mapped_file){0};
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    return bytes == MAP_FAILED ? (struct mg_mapped_file){0}
                               : (struct mg_mapped_file){bytes, (size_t)status.st_size};
}

void mg_mapped_file_unmap(struct mg_mapped_file file)
{
    if (file.bytes)
        munmap((void *)file.bytes, file.size);
}
