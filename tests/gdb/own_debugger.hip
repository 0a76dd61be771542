// Debugs its own kernel through librocm-dbgapi, to reach what only AMD's gdb has a syntax for: LDS and
// scratch.
#include <amd-dbgapi/amd-dbgapi.h>
#include <fcntl.h>
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "hip_check.h"

#define DBGAPI_CHECK(call)                                 \
    if (int status = (call)) {                             \
        fprintf(stderr, "%s: status %d\n", #call, status); \
        exit(1);                                           \
    }

constexpr unsigned items = 128, groups = 3, lane = 5;

// The second wave of 64 in the last workgroup traps, with the addresses of its arrays in s20 and s21.
__global__ void kernel(unsigned *out)
{
    __shared__ volatile unsigned shared[items];
    volatile unsigned own[4];
    shared[threadIdx.x] = 1000 * blockIdx.x + threadIdx.x;
    for (unsigned i = 0; i < 4; i++)
        own[i] = 100 * threadIdx.x + i;
    __syncthreads();
    unsigned lds = (uintptr_t)shared, scratch = __builtin_amdgcn_readfirstlane((uintptr_t)own);
    if (blockIdx.x == groups - 1 && __builtin_amdgcn_readfirstlane(threadIdx.x) == 64)
        asm volatile("s_mov_b32 s20, %0\n s_mov_b32 s21, %1\n s_trap 3"
                     :
                     : "s"(lds), "s"(scratch)
                     : "s20", "s21", "memory");
    __syncthreads();
    if (blockIdx.x == groups - 1 && threadIdx.x == 64 + lane)
        out[0] = shared[9], out[1] = own[2];
}

static amd_dbgapi_callbacks_t callbacks = {
    .allocate_memory = malloc,
    .deallocate_memory = free,
    .client_process_get_info =
        [](auto, amd_dbgapi_client_process_info_t query, size_t, void *value) {
            if (query != AMD_DBGAPI_CLIENT_PROCESS_INFO_OS_PID)
                return AMD_DBGAPI_STATUS_ERROR_NOT_AVAILABLE;
            *static_cast<pid_t *>(value) = getpid();
            return AMD_DBGAPI_STATUS_SUCCESS;
        },
    .insert_breakpoint = [](auto, auto, auto) { return AMD_DBGAPI_STATUS_SUCCESS; },
    .remove_breakpoint = [](auto, auto) { return AMD_DBGAPI_STATUS_SUCCESS; },
    .xfer_global_memory =
        [](auto, auto address, auto *size, auto *read, auto *write) {
            static int memory = open("/proc/self/mem", O_RDWR); // As gdb does it.
            ssize_t done = read ? pread(memory, read, *size, address) : pwrite(memory, write, *size, address);
            *size = done;
            return done > 0 ? AMD_DBGAPI_STATUS_SUCCESS : AMD_DBGAPI_STATUS_ERROR_MEMORY_ACCESS;
        },
    .log_message = [](auto, const char *message) { fprintf(stderr, "%s\n", message); },
};

static amd_dbgapi_wave_id_t await_stop(amd_dbgapi_process_id_t process)
{
    for (amd_dbgapi_wave_id_t wave = AMD_DBGAPI_WAVE_NONE;; usleep(1000)) {
        amd_dbgapi_event_id_t event;
        amd_dbgapi_event_kind_t kind;
        DBGAPI_CHECK(amd_dbgapi_process_next_pending_event(process, &event, &kind));
        if (kind == AMD_DBGAPI_EVENT_KIND_WAVE_STOP)
            DBGAPI_CHECK(amd_dbgapi_event_get_info(event, AMD_DBGAPI_EVENT_INFO_WAVE, sizeof wave, &wave));
        if (kind != AMD_DBGAPI_EVENT_KIND_NONE)
            DBGAPI_CHECK(amd_dbgapi_event_processed(event));
        if (wave.handle)
            return wave;
    }
}

// Prints the dword at `offset` from the address in an SGPR, and replaces it.
static void exchange(amd_dbgapi_process_id_t process, amd_dbgapi_wave_id_t wave, uint64_t dwarf_space,
                     unsigned sgpr, unsigned offset, unsigned replacement)
{
    constexpr uint64_t dwarf_s0 = 32;
    amd_dbgapi_architecture_id_t architecture;
    amd_dbgapi_address_space_id_t space;
    amd_dbgapi_register_id_t number;
    unsigned address, value;
    amd_dbgapi_size_t size = sizeof value;
    DBGAPI_CHECK(amd_dbgapi_wave_get_info(wave, AMD_DBGAPI_WAVE_INFO_ARCHITECTURE, sizeof architecture,
                                          &architecture));
    DBGAPI_CHECK(amd_dbgapi_dwarf_address_space_to_address_space(architecture, dwarf_space, &space));
    DBGAPI_CHECK(amd_dbgapi_dwarf_register_to_register(architecture, dwarf_s0 + sgpr, &number));
    DBGAPI_CHECK(amd_dbgapi_read_register(wave, number, 0, sizeof address, &address));
    DBGAPI_CHECK(amd_dbgapi_read_memory(process, wave, lane, space, address + offset, &size, &value));
    DBGAPI_CHECK(amd_dbgapi_write_memory(process, wave, lane, space, address + offset, &size, &replacement));
    printf("read %u\n", value);
}

int main()
{
    constexpr uint64_t dwarf_local = 3, dwarf_private_lane = 5;
    unsigned *out, results[2];
    HIP_CHECK(hipMalloc(&out, sizeof results));
    amd_dbgapi_process_id_t process;
    DBGAPI_CHECK(amd_dbgapi_initialize(&callbacks));
    amd_dbgapi_set_log_level(AMD_DBGAPI_LOG_LEVEL_WARNING);
    DBGAPI_CHECK(
        amd_dbgapi_process_attach(reinterpret_cast<amd_dbgapi_client_process_id_t>(&process), &process));
    kernel<<<groups, items>>>(out);
    amd_dbgapi_wave_id_t wave = await_stop(process);
    exchange(process, wave, dwarf_local, 20, 9 * sizeof *out, 111);
    exchange(process, wave, dwarf_private_lane, 21, 2 * sizeof *out, 222);
    DBGAPI_CHECK(amd_dbgapi_wave_resume(wave, AMD_DBGAPI_RESUME_MODE_NORMAL, AMD_DBGAPI_EXCEPTION_NONE));
    HIP_CHECK(hipMemcpy(results, out, sizeof results, hipMemcpyDeviceToHost));
    printf("wrote %u %u\n", results[0], results[1]);
    DBGAPI_CHECK(amd_dbgapi_finalize());
}
