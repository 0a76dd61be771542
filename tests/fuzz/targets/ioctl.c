/* KFD's and DRM's ioctls. Each returns, and once all that they made is destroyed the GPU's memory is free.
 *
 * Arguments hold host addresses, and a random one could be the fuzzer's own. So the input does not give an
 * argument's words but chooses among kinds of them. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/text.h"
#include "driver/driver.h"
#include "driver/drm_abi.h"
#include "driver/kfd_abi.h"
#include "fuzz.h"
#include "node/identity.h"
#include "profile/load.h"

enum {
    MAX_CALLS = 32,
    MAX_WORDS = 40,
    PAGE = 4096,
    PAGES = 16, /* As many inaccessible ones follow them. */
};

enum kfd_number {
    CREATE_QUEUE = 0x02,
    DESTROY_QUEUE = 0x03,
    CREATE_EVENT = 0x08,
    DESTROY_EVENT = 0x09,
    WAIT_EVENTS = 0x0c,
    GET_APERTURES = 0x14,
    ACQUIRE_VM = 0x15,
    ALLOCATE = 0x16,
    FREE = 0x17,
    MAP = 0x18,
    UNMAP = 0x19,
    SET_CU_MASK = 0x1a,
    DMABUF_INFO = 0x1c,
    SVM = 0x20,
    AVAILABLE_MEMORY = 0x23,
    EXPORT_DMABUF = 0x24,
};

enum drm_number {
    VERSION = 0x00,
    GEM_CLOSE = 0x09,
    HANDLE_TO_FD = 0x2d,
    FD_TO_HANDLE = 0x2e,
    INFO = 0x45,
    GEM_OP = 0x50,
    SYNC_CREATE = 0xbf,
    SYNC_DESTROY = 0xc0,
    SYNC_WAIT = 0xc3,
    SYNC_TIMELINE_WAIT = 0xca,
};

/* With a parameter n. In a pair, the low half comes first. */
enum word {
    NUMBER,        /* n */
    HIGH_NUMBER,   /* 0, n */
    NUMBERS,       /* n % 16, n / 16 */
    NUMBER_GPU,    /* n, the GPU's id: also a buffer's handle */
    GPU_NUMBER,    /* the GPU's id, n */
    GPU_MEMORY,    /* the GPU's id, flags for memory of kind n */
    RENDER_GPU,    /* the render node, the GPU's id */
    NUMBER_DMABUF, /* n, the last dma-buf */
    DMABUF,        /* the last dma-buf */
    ADDRESS,       /* of page n */
    SIZE,          /* n pages */
    HUGE_POWER,
    NEGATIVE,
    WORD_KINDS,
};

const unsigned fuzz_rounds = 2500;

static int kfd, render, dmabuf = -1;
static uint32_t gpu_id, *pages;

static int call(bool is_drm, unsigned number, void *argument, size_t size)
{
    int error = -1;
    unsigned long request =
        _IOC(_IOC_READ | _IOC_WRITE, is_drm ? DRM_IOCTL_TYPE : KFD_IOCTL_TYPE, number, size);
    FUZZ_REQUIRE(mg_driver_ioctl(is_drm ? render : kfd, request, argument, &error));
    FUZZ_REQUIRE(error >= 0 && error <= EHWPOISON);
    return error;
}

#define CALL(is_drm, number, type, ...) call(is_drm, number, &(type){__VA_ARGS__}, sizeof(type))

static void set_up(void)
{
    struct mg_error error;
    struct mg_node_config config = {.gpu_count = 1, .in_process = true};
    FUZZ_REQUIRE(mg_profile_load("mi300x", &config.profile, &error));
    FUZZ_REQUIRE(mg_node_create(fuzz_directory(), &config, &error));
    setenv(MG_NODE_DIR_VARIABLE, fuzz_directory(), 1);
    kfd = mg_driver_open(makedev(MG_KFD_MAJOR, 0), O_RDWR);
    render = mg_driver_open(makedev(MG_DRM_MAJOR, MG_FIRST_RENDER_MINOR), O_RDWR);
    gpu_id = mg_node_gpu_id(&config, 0);
    FUZZ_REQUIRE(kfd >= 0 && CALL(false, ACQUIRE_VM, struct kfd_acquire_vm, render, gpu_id) == 0);
    /* Addresses end up in other fields too, so a random one would make runs of one seed differ. */
    pages = mmap((void *)0x23456789a000, 2 * PAGES * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    FUZZ_REQUIRE(mprotect(pages, PAGES * PAGE, PROT_READ | PROT_WRITE) == 0);
}

static uint64_t pair(uint32_t low, uint32_t high)
{
    return low | (uint64_t)high << 32;
}

static uint64_t take_word(struct fuzz_input *input)
{
    enum word kind = fuzz_take(input, 1) % WORD_KINDS;
    uint32_t n = fuzz_take(input, 1);
    const uint64_t words[WORD_KINDS] = {
        [NUMBER] = n,
        [HIGH_NUMBER] = pair(0, n),
        [NUMBERS] = pair(n % 16, n / 16),
        [NUMBER_GPU] = pair(n, gpu_id),
        [GPU_NUMBER] = pair(gpu_id, n),
        [GPU_MEMORY] = pair(gpu_id, KFD_MEMORY_WRITABLE | n % 32 | (n & 32 ? KFD_MEMORY_AQL_RING : 0)),
        [RENDER_GPU] = pair(render, gpu_id),
        [NUMBER_DMABUF] = pair(n, dmabuf),
        [DMABUF] = (uint32_t)dmabuf,
        [ADDRESS] = (uintptr_t)pages + n % (2 * PAGES) * PAGE,
        [SIZE] = n * PAGE,
        [HUGE_POWER] = 1ULL << (47 + n % 17),
        [NEGATIVE] = ~(uint64_t)n,
    };
    return words[kind];
}

static uint64_t available_memory(void)
{
    struct kfd_gpu_value available = {.gpu_id = gpu_id};
    FUZZ_REQUIRE(call(false, AVAILABLE_MEMORY, &available, sizeof available) == 0);
    return available.value;
}

static void destroy_everything(void)
{
    for (uint32_t id = 0; id <= MAX_CALLS; id++) {
        uint64_t handle = pair(id, gpu_id);
        CALL(false, DESTROY_QUEUE, struct kfd_id, .id = id);
        CALL(false, DESTROY_EVENT, struct kfd_id, .id = id);
        CALL(false, UNMAP, struct kfd_map, handle, (uintptr_t)&gpu_id, 1, 0);
        CALL(false, FREE, uint64_t, handle);
        CALL(true, GEM_CLOSE, uint32_t, id);
        CALL(true, SYNC_DESTROY, struct drm_sync_handle, .handle = id);
    }
    dmabuf = -1;
}

/* A call is a byte each for the device, the number and the count of words, and then two for each word. */
bool fuzz_try(const uint8_t *bytes, size_t size)
{
    if (!pages)
        set_up();
    for (unsigned i = 0; i < PAGES * PAGE / 4; i++)
        pages[i] = i < PAGE / 4 ? gpu_id : 0;
    uint64_t available = available_memory();

    struct fuzz_input input = {bytes, size};
    int exported[MAX_CALLS], exported_count = 0;
    bool accepted = true;
    for (unsigned calls = 0; input.size > 0 && calls < MAX_CALLS; calls++) {
        bool is_drm = fuzz_take(&input, 1) % 2;
        unsigned number = fuzz_take(&input, 1), count = fuzz_take(&input, 1) % MAX_WORDS;
        uint64_t words[MAX_WORDS] = {0};
        for (unsigned i = 0; i < count; i++)
            words[i] = take_word(&input);
        if (number == (is_drm ? SYNC_TIMELINE_WAIT : WAIT_EVENTS))
            words[2] = 0; /* No time to wait. */
        if (is_drm && number == SYNC_WAIT)
            words[1] = 0;
        bool exports = number == (is_drm ? HANDLE_TO_FD : EXPORT_DMABUF);
        int error = call(is_drm, number, words, mg_max(count, exports ? 2 : 0) * sizeof *words);
        if (exports && !error)
            dmabuf = exported[exported_count++] = (int)(is_drm ? words[1] : words[1] >> 32);
        accepted &= error == 0;
    }

    while (exported_count > 0)
        close(exported[--exported_count]);
    destroy_everything();
    FUZZ_REQUIRE(available_memory() == available);
    return accepted;
}

void fuzz_examples(fuzz_example_sink *add)
{
    /* clang-format off */
    static const uint8_t memory[] = {
        0, ALLOCATE, 5, ADDRESS, 4, SIZE, 4, NUMBER, 0, NUMBER, 0, GPU_MEMORY, KFD_MEMORY_VRAM,
        0, MAP, 3, NUMBER_GPU, 0, ADDRESS, 0, NUMBER, 1,
        0, EXPORT_DMABUF, 2, NUMBER_GPU, 0, NUMBER, 0,
        0, DMABUF_INFO, 4, NUMBER, 0, ADDRESS, 1, NUMBER, 255, NUMBER_DMABUF, 0,
        1, FD_TO_HANDLE, 2, NUMBER, 0, DMABUF, 0,
        1, GEM_OP, 2, NUMBER, 1, ADDRESS, 1,
        0, SVM, 4, ADDRESS, 10, SIZE, 2, NUMBERS, 0x10, NUMBER_GPU, KFD_SVM_ACCESS,
    };
    static const uint8_t queues[] = {
        0, ALLOCATE, 5, ADDRESS, 2, SIZE, 2, NUMBER, 0, ADDRESS, 2, GPU_MEMORY, KFD_MEMORY_USERPTR,
        0, MAP, 3, NUMBER_GPU, 0, ADDRESS, 0, NUMBER, 1,
        0, CREATE_QUEUE, 7, ADDRESS, 2, ADDRESS, 3, ADDRESS, 3, NUMBER, 0, NUMBER_GPU, 128, NUMBERS, 0xf1,
                            NUMBER, 7,
        0, SET_CU_MASK, 2, HIGH_NUMBER, 32, ADDRESS, 0,
        0, CREATE_EVENT, 4, NUMBER, 0, NUMBERS, 0x80, NUMBER, 0, NUMBER, 0,
        0, WAIT_EVENTS, 3, ADDRESS, 1, NUMBER, 0, NUMBER, 0,
    };
    static const uint8_t questions[] = {
        0, GET_APERTURES, 2, ADDRESS, 15, NUMBER, 1,
        1, VERSION, 8, NUMBER, 0, NUMBER, 0, NUMBER, 9, ADDRESS, 1, NUMBER, 9, ADDRESS, 2, NUMBER, 9, ADDRESS, 3,
        1, INFO, 4, ADDRESS, 15, NUMBERS, 0x04, NUMBER, 0, NUMBER, 0,
    };
    static const uint8_t sync_objects[] = {
        1, SYNC_CREATE, 1, HIGH_NUMBER, 1,
        1, SYNC_WAIT, 3, ADDRESS, 15, NUMBER, 0, NUMBER, 0,
        1, SYNC_TIMELINE_WAIT, 4, ADDRESS, 15, ADDRESS, 1, NUMBER, 0, HIGH_NUMBER, 2,
        1, SYNC_DESTROY, 1, NUMBER, 1,
    };
    /* clang-format on */
    add(memory, sizeof memory);
    add(queues, sizeof queues);
    add(questions, sizeof questions);
    add(sync_objects, sizeof sync_objects);
}
