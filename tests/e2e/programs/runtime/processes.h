// Several processes on one node: IPC of memory and events, accounting, fork and spawn.
#pragma once

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <thread>

#include "fixtures.h"
#include "virtual_memory.h"

// One end of the socket between a case and its partner.
struct Channel {
    int socket = STDIN_FILENO; // where a partner finds its end

    template <typename T> void send(const T &value) const
    {
        EXPECT_EQUAL(write(socket, &value, sizeof value), sizeof value);
    }

    template <typename T> T receive() const
    {
        T value;
        EXPECT_EQUAL(recv(socket, &value, sizeof value, MSG_WAITALL), sizeof value);
        return value;
    }

    void signal() const
    {
        send('!');
    }

    void wait() const
    {
        receive<char>();
    }
};

inline int wait_status(pid_t process)
{
    int status;
    EXPECT_EQUAL(waitpid(process, &status, 0), process);
    return status;
}

// This program again, running one scenario.
struct Partner : Channel {
    pid_t process;

    explicit Partner(const char *scenario)
    {
        int ends[2];
        EXPECT_EQUAL(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
        const char *arguments[] = {"partner", scenario, nullptr};
        EXPECT_EQUAL(posix_spawn(&process, "/proc/self/exe", &actions, nullptr, (char **)arguments, environ),
                     0);
        posix_spawn_file_actions_destroy(&actions);
        close(ends[1]);
        socket = ends[0];
    }

    ~Partner()
    {
        close(socket);
    }

    void expect_success() const
    {
        EXPECT_EQUAL(wait_status(process), 0);
    }
};

constexpr size_t SHARED_WORDS = 10'000;

inline void send_memory(const Channel &channel, unsigned *words)
{
    hipIpcMemHandle_t handle;
    HIP_CHECK(hipIpcGetMemHandle(&handle, words));
    channel.send(handle);
}

struct ReceivedMemory : Owned<unsigned *, hipIpcCloseMemHandle> {
    explicit ReceivedMemory(const Channel &channel)
    {
        HIP_CHECK(hipIpcOpenMemHandle((void **)&handle, channel.receive<hipIpcMemHandle_t>(),
                                      hipIpcMemLazyEnablePeerAccess));
    }
};

SCENARIO(partner_adds_to_shared_memory)
{
    Channel parent;
    OnGpu gpu(parent.receive<int>());
    ReceivedMemory words(parent);
    add_on_gpu(words, SHARED_WORDS, 1);
    EXPECT(downloads_as_pattern(words, SHARED_WORDS, 2));
}

// ROCr carves small buffers out of one block, so the second one's handle carries an offset.
CASE(ipc_memory_is_shared_with_the_same_gpu_and_a_peer)
{
    DeviceWords buffers[2] = {DeviceWords(SHARED_WORDS), DeviceWords(SHARED_WORDS)};
    for (int gpu = 0; gpu < 2; gpu++) {
        fill_on_gpu(buffers[gpu], SHARED_WORDS, 1);
        HIP_CHECK(hipDeviceSynchronize());
        Partner partner("partner_adds_to_shared_memory");
        partner.send(gpu);
        send_memory(partner, buffers[gpu]);
        partner.expect_success();
        EXPECT(downloads_as_pattern(buffers[gpu], SHARED_WORDS, 2));
    }
}

SCENARIO(partner_exports_memory_and_exits)
{
    Channel parent;
    DeviceWords words(SHARED_WORDS);
    fill_on_gpu(words, SHARED_WORDS, 3);
    HIP_CHECK(hipDeviceSynchronize());
    send_memory(parent, words);
    parent.wait();
}

CASE(ipc_memory_outlives_its_exporter)
{
    Partner partner("partner_exports_memory_and_exits");
    ReceivedMemory words(partner);
    partner.signal();
    partner.expect_success();
    add_on_gpu(words, SHARED_WORDS, 1);
    EXPECT(downloads_as_pattern(words, SHARED_WORDS, 4));
}

SCENARIO(partner_sets_a_shared_flag)
{
    ReceivedMemory flag(Channel{});
    set_flag<<<1, 1>>>(flag);
    HIP_CHECK(hipDeviceSynchronize());
}

CASE(ipc_memory_carries_a_flag_between_running_kernels)
{
    DeviceWords flag;
    wait_for_flag<<<1, 1>>>(flag);
    Partner partner("partner_sets_a_shared_flag");
    send_memory(partner, flag);
    EXPECT_EQUAL(word_at(flag), 1);
    partner.expect_success();
}

SCENARIO(partner_appends_after_an_event)
{
    Channel parent;
    ReceivedMemory number(parent);
    Stream stream;
    Owned<hipEvent_t, hipEventDestroy> event;
    HIP_CHECK(hipIpcOpenEventHandle(&event.handle, parent.receive<hipIpcEventHandle_t>()));
    parent.signal();
    HIP_CHECK(hipStreamWaitEvent(stream, event));
    append_digit<<<1, 1, 0, stream>>>(number, 2);
    HIP_CHECK(hipStreamSynchronize(stream));
}

CASE(ipc_event_orders_two_processes)
{
    DeviceWords number;
    Stream stream;
    Event event(hipEventInterprocess | hipEventDisableTiming);
    hipIpcEventHandle_t handle;
    HIP_CHECK(hipIpcGetEventHandle(&handle, event));
    Gate gate;
    gate.block(stream);
    append_digit<<<1, 1, 0, stream>>>(number, 1);
    HIP_CHECK(hipEventRecord(event, stream));

    Partner partner("partner_appends_after_an_event");
    send_memory(partner, number);
    partner.send(handle);
    partner.wait();
    gate.open_after_a_pause();
    partner.expect_success();
    EXPECT_EQUAL(word_at(number), 12);
}

SCENARIO(partner_adds_to_an_inherited_segment)
{
    intptr_t descriptor = Channel{}.receive<int>();
    Owned<hipMemGenericAllocationHandle_t, hipMemRelease> segment;
    // Before 7.1, HIP took the descriptor's address.
    void *shareable = HIP_VERSION < 70100000 ? &descriptor : (void *)descriptor;
    HIP_CHECK(
        hipMemImportFromShareableHandle(&segment.handle, shareable, hipMemHandleTypePosixFileDescriptor));
    Reservation range(1);
    range.map(0, segment);
    add_on_gpu(range[0], SHARED_WORDS, 1);
    range.unmap(0);
}

CASE(mapped_segment_is_shared_by_file_descriptor)
{
    Reservation range(1);
    Segment segment;
    range.map(0, segment);
    fill_on_gpu(range[0], SHARED_WORDS, 5);
    HIP_CHECK(hipDeviceSynchronize());

    int descriptor;
    HIP_CHECK(hipMemExportToShareableHandle(&descriptor, segment, hipMemHandleTypePosixFileDescriptor, 0));
    EXPECT_EQUAL(fcntl(descriptor, F_SETFD, 0), 0);
    Partner partner("partner_adds_to_an_inherited_segment");
    partner.send(descriptor);
    partner.expect_success();
    close(descriptor);
    EXPECT(downloads_as_pattern(range[0], SHARED_WORDS, 6));
    range.unmap(0);
}

constexpr size_t HELD_BYTES = 3072 * MiB;

SCENARIO(partner_holds_memory)
{
    Owned<void *, hipFree> held;
    HIP_CHECK(hipMalloc(&held.handle, HELD_BYTES));
    Channel{}.signal();
    Channel{}.wait();
}

CASE(free_memory_counts_other_processes_until_they_die)
{
    auto free_on = [](int gpu) {
        OnGpu current(gpu);
        return free_memory();
    };
    size_t before[] = {free_on(0), free_on(1)};
    Partner partner("partner_holds_memory");
    partner.wait();
    EXPECT(free_on(0) <= before[0] - HELD_BYTES);
    EXPECT(free_on(1) > before[1] - HELD_BYTES / 2);

    kill(partner.process, SIGKILL);
    EXPECT(WIFSIGNALED(wait_status(partner.process)));
    // The driver, too, releases a dead process's memory a little after its end.
    while (free_on(0) < before[0])
        usleep(1000);
}

inline void expect_working_gpu()
{
    DeviceWords words(SHARED_WORDS);
    fill_on_gpu(words, SHARED_WORDS, getpid());
    EXPECT(downloads_as_pattern(words, SHARED_WORDS, getpid()));
}

// As a data loader's workers do. The child must neither disturb nor free what the parent has on the GPU.
CASE(forked_child_leaves_the_parents_gpu_alone)
{
    DeviceWords words(SHARED_WORDS);
    Gate gate;
    fill_on_gpu(words, SHARED_WORDS, 7);
    gate.block(nullptr);
    add_on_gpu(words, SHARED_WORDS, 1);

    pid_t child = fork();
    if (child == 0)
        _exit(0);
    EXPECT_EQUAL(wait_status(child), 0);
    EXPECT_EQUAL(std::system("true"), 0);

    gate.open();
    EXPECT(downloads_as_pattern(words, SHARED_WORDS, 8));
    expect_working_gpu();
}

SCENARIO(both_sides_of_an_early_fork_use_the_gpu)
{
    pid_t child = fork();
    expect_working_gpu();
    if (child == 0)
        std::exit(EXIT_SUCCESS);
    EXPECT_EQUAL(wait_status(child), 0);
}

// Handlers run in reverse, so the first of these runs before HIP's own and after those of the first queue.
SCENARIO(a_ready_thread_gets_a_turn_before_hip_shuts_down)
{
    static volatile bool go_on = true;
    static clockid_t clock;
    static long before_us;
    static auto microseconds_on_a_core = [] {
        timespec time;
        EXPECT_EQUAL(clock_gettime(clock, &time), 0);
        return time.tv_sec * 1000000 + time.tv_nsec / 1000;
    };
    HIP_CHECK(hipInit(0));
    std::atexit([] {
        bool had_a_turn = microseconds_on_a_core() - before_us >= 20000;
        go_on = false;
        EXPECT(had_a_turn);
    });
    expect_working_gpu();
    std::thread busy([] {
        while (go_on)
            continue;
    });
    EXPECT_EQUAL(pthread_getcpuclockid(busy.native_handle(), &clock), 0);
    busy.detach();
    std::atexit([] { before_us = microseconds_on_a_core(); });
}

// Lets a monitoring tool, named by $COMMAND, look at a GPU that is in use.
SCENARIO(runs_a_command_while_holding_memory)
{
    OnGpu second(1);
    Owned<void *, hipFree> held;
    HIP_CHECK(hipMalloc(&held.handle, HELD_BYTES));
    EXPECT_EQUAL(std::system(std::getenv("COMMAND")), 0);
}
