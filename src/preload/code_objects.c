/* Keeps the source lines of a code object that is loaded from the program's own buffer.
 *
 * The monitor reads lines from the bytes that ROCr was given, and a program may reuse its buffer once
 * hipModuleLoadData has returned. So ROCr is given a copy of any such code object that has lines. */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "isa/elf.h"
#include "preload/library.h"
#include "preload/next.h"

struct copy {
    uint64_t reader;
    void *bytes;
    size_t size;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct copy *copies;
static size_t copy_count, copy_capacity;

/* ROCr names code that lies in a library by its file, which does not change. */
static bool is_worth_copying(const void *image, size_t size)
{
    struct mg_elf elf;
    struct mg_elf_section lines;
    return image && mg_isa_open_elf(&elf, image, size, &(struct mg_error){0}) &&
           mg_isa_elf_section_named(&elf, ".debug_line", &lines) &&
           !mg_library_find(image, &(struct mg_library_place){0});
}

MG_EXPORT int hsa_code_object_reader_create_from_memory(const void *image, size_t size, uint64_t *reader)
{
    __typeof__(hsa_code_object_reader_create_from_memory) *create =
        MG_LIBRARY_NEXT(hsa_code_object_reader_create_from_memory, MG_LIBRARY_ROCR);
    void *bytes = is_worth_copying(image, size) ? mmap(NULL, size, PROT_READ | PROT_WRITE,
                                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                                                : MAP_FAILED;
    if (bytes == MAP_FAILED)
        return create(image, size, reader);
    int status = create(memcpy(bytes, image, size), size, reader);
    if (status) {
        munmap(bytes, size);
        return status;
    }
    pthread_mutex_lock(&lock);
    copies = mg_alloc_grow(copies, &copy_capacity, copy_count + 1, sizeof *copies);
    copies[copy_count++] = (struct copy){*reader, bytes, size};
    pthread_mutex_unlock(&lock);
    return status;
}

static struct copy take_copy(uint64_t reader)
{
    struct copy taken = {0};
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < copy_count && !taken.bytes; i++) {
        if (copies[i].reader == reader) {
            taken = copies[i];
            copies[i] = copies[--copy_count];
        }
    }
    pthread_mutex_unlock(&lock);
    return taken;
}

MG_EXPORT int hsa_code_object_reader_destroy(uint64_t reader)
{
    struct copy copy = take_copy(reader);
    int status = MG_LIBRARY_NEXT(hsa_code_object_reader_destroy, MG_LIBRARY_ROCR)(reader);
    /* The addresses stay reserved: the monitor remembers lines by them, so no later copy may have them. */
    if (copy.bytes)
        madvise(copy.bytes, copy.size, MADV_DONTNEED);
    return status;
}
