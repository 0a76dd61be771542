/* A breakpoint is an int3 in code that all threads share, and would kill the process from a thread that has
 * no tracer. Such a thread runs a copy of the original instruction instead, with the trap flag set.
 *
 * The handler calls nothing, since any function may have a breakpoint. */
#include "base/host_breakpoints.h"

#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/thread.h"

enum {
    PAGE_BYTES = 4096,
    COPY_BYTES = 16, /* No instruction is longer. */
    COPIES = 1024,   /* They are used in turn, each for one instruction's time. */
    MOST_SEGMENTS = 1024,
    TRAP_FLAG = 0x100,
    INT3 = 0xcc,
};

/* Executable segments, and the same bytes mapped again from their files. */
static struct {
    uintptr_t start, size;
    const uint8_t *original;
} segments[MOST_SEGMENTS];
static unsigned segment_count;

/* Within 2 GiB of this library and of libc, so that operands relative to RIP can reach. */
static uint8_t copies[COPIES][COPY_BYTES] __attribute__((aligned(PAGE_BYTES)));
static atomic_uint next_copy;

static struct sigaction programs_action;

static MG_THREAD_LOCAL struct displacement {
    intptr_t distance; /* From the copy to the original. 0 unless the thread is running a copy. */
    bool calls, jumps_absolutely;
} displacement;

static bool is_x86_prefix(uint8_t byte)
{
    return (byte & 0xe7) == 0x26 || (byte & 0xfc) == 0x64 || (byte & 0xf0) == 0x40 || byte == 0xf0 ||
           (byte & 0xfe) == 0xf2;
}

/* `code` points past all prefixes but VEX and EVEX. NULL if the instruction has no such byte. */
static uint8_t *find_modrm(uint8_t *code)
{
    switch (code[0]) {
    case 0xc5:
        return code[2] == 0x77 ? NULL : code + 3;
    case 0xc4:
        return code + 4;
    case 0x62:
        return code + 5;
    case 0x0f:
        switch (code[1]) {
        case 0x38:
        case 0x3a:
            return code + 3;
        case 0x05 ... 0x0b:
        case 0x30 ... 0x37:
        case 0x77:
        case 0x80 ... 0x8f:
        case 0xa0 ... 0xa2:
        case 0xa8 ... 0xaa:
        case 0xc8 ... 0xcf:
            return NULL;
        default:
            return code + 2;
        }
    case 0x63:
    case 0x69:
    case 0x6b:
    case 0x80 ... 0x8f:
    case 0xc0 ... 0xc1:
    case 0xc6 ... 0xc7:
    case 0xd0 ... 0xd3:
    case 0xd8 ... 0xdf:
    case 0xf6 ... 0xf7:
    case 0xfe ... 0xff:
        return code + 1;
    default:
        return code[0] < 0x40 && code[0] % 8 < 4 ? code + 1 : NULL;
    }
}

static const volatile uint8_t *find_original_code(uintptr_t address)
{
    for (unsigned i = 0; i < segment_count; i++)
        if (address - segments[i].start < segments[i].size)
            return segments[i].original + (address - segments[i].start);
    return NULL;
}

/* Where no copy would work, the thread meets the breakpoint again until the debugger takes it out. */
static void enter_displaced_copy(greg_t *registers, const volatile uint8_t *original)
{
    uintptr_t address = (uintptr_t)--registers[REG_RIP];
    if (!original)
        return;
    uint8_t *copy = copies[next_copy++ % COPIES], *opcode = copy;
    for (unsigned i = 0; i < COPY_BYTES; i++)
        copy[i] = original[i];
    while (is_x86_prefix(*opcode))
        opcode++;
    intptr_t distance = (intptr_t)(address - (uintptr_t)copy);
    uint8_t *modrm = find_modrm(opcode);
    if (modrm && (*modrm & 0xc7) == 0x05) {
        int32_t offset;
        __builtin_memcpy(&offset, modrm + 1, sizeof offset);
        if (__builtin_add_overflow(offset, distance, &offset))
            return;
        __builtin_memcpy(modrm + 1, &offset, sizeof offset);
    }
    if (opcode[0] == 0x0f && opcode[1] == 0x05) /* The trap after a syscall comes an instruction late. */
        return;
    unsigned indirect = *opcode == 0xff ? opcode[1] >> 3 & 7 : 0;
    displacement = (struct displacement){
        .distance = distance,
        .calls = *opcode == 0xe8 || indirect == 2,
        .jumps_absolutely = (*opcode & 0xfe) == 0xc2 || indirect == 2 || indirect == 4,
    };
    registers[REG_RIP] = (greg_t)copy;
    registers[REG_EFL] |= TRAP_FLAG;
}

static void leave_displaced_copy(greg_t *registers)
{
    if (displacement.calls)
        *(intptr_t *)registers[REG_RSP] += displacement.distance; // NOLINT(performance-no-int-to-ptr)
    if (!displacement.jumps_absolutely)
        registers[REG_RIP] += displacement.distance;
    registers[REG_EFL] &= ~TRAP_FLAG;
    displacement.distance = 0;
}

static void handle_host_trap(int signal, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const volatile uint8_t *original = find_original_code((uintptr_t)registers[REG_RIP] - 1);
    if (displacement.distance && info->si_code == TRAP_TRACE) {
        leave_displaced_copy(registers);
    } else if (info->si_code == SI_KERNEL && (original ? *original != INT3 : mg_untraced_is_wanted)) {
        enter_displaced_copy(registers, original);
    } else { /* It is the program's own. */
        sigaction(signal, &programs_action, NULL);
        raise(signal);
    }
}

static int map_original_code(struct dl_phdr_info *object, size_t size MG_UNUSED, void *unused MG_UNUSED)
{
    int file = open(*object->dlpi_name ? object->dlpi_name : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    for (unsigned i = 0; i < object->dlpi_phnum && segment_count < MOST_SEGMENTS; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        size_t skipped = segment->p_offset % PAGE_BYTES;
        const uint8_t *bytes = mmap(NULL, skipped + segment->p_filesz + COPY_BYTES, PROT_READ, MAP_PRIVATE,
                                    file, (off_t)(segment->p_offset - skipped));
        if (bytes == MAP_FAILED)
            continue;
        segments[segment_count].start = object->dlpi_addr + segment->p_vaddr;
        segments[segment_count].size = segment->p_filesz;
        segments[segment_count++].original = bytes + skipped;
    }
    close(file);
    return 0;
}

static void install_trap_handler(void)
{
    if (mprotect(copies, sizeof copies, PROT_READ | PROT_WRITE | PROT_EXEC) == 0)
        dl_iterate_phdr(map_original_code, NULL);
    struct sigaction action = {.sa_sigaction = handle_host_trap, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGTRAP, &action, &programs_action);
}

void mg_host_breakpoints_pass(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_trap_handler);
}
