/* The functions in which ROCm's host threads wait. src/quirks says why each is changed. */
#include <stdatomic.h>

#include "base/wakeup.h"
#include "link/link.h"
#include "preload/hsa_signals.h"
#include "preload/library.h"
#include "preload/next.h"
#include "quirks/host_wait.h"
#include "quirks/ipc_receive.h"
#include "quirks/socket_wait.h"

#define SYSTEM_INFO_TIMESTAMP_FREQUENCY 3

typedef int system_query(int attribute, void *value);

static _Atomic(mg_hsa_waiter *) rocr_wait;
static _Atomic uint64_t ticks_per_second; /* 0 leaves the waits alone. */

static mg_hsa_waiter *find_rocr(const void *caller)
{
    uint64_t frequency = 0;
    if (mg_host_wait_is_wanted())
        ((system_query *)mg_library_find_next(caller, "hsa_system_get_info", MG_LIBRARY_ROCR))(
            SYSTEM_INFO_TIMESTAMP_FREQUENCY, &frequency);
    ticks_per_second = frequency;
    mg_hsa_waiter *wait =
        (mg_hsa_waiter *)mg_library_find_next(caller, "hsa_signal_wait_scacquire", MG_LIBRARY_ROCR);
    rocr_wait = wait;
    return wait;
}

MG_EXPORT int64_t hsa_signal_wait_scacquire(uint64_t signal, enum mg_hsa_condition condition,
                                            int64_t reference, uint64_t timeout, enum mg_hsa_wait_state state)
{
    mg_hsa_waiter *wait = rocr_wait ? rocr_wait : find_rocr(__builtin_return_address(0));
    bool sleeps = state == MG_HSA_ACTIVE && ticks_per_second;
    if (!sleeps)
        mg_wakeup_worker(MG_WAKEUP_NOW);
    mg_link_host_waiters++;
    int64_t value = sleeps ? mg_host_wait_for_signal(wait, signal, condition, reference,
                                                     (double)timeout * 1e9 / (double)ticks_per_second)
                           : wait(signal, condition, reference, timeout, state);
    mg_link_host_waiters--;
    mg_signals_note_value(signal, value);
    return value;
}

MG_EXPORT ssize_t recv(int socket, void *buffer, size_t size, int flags)
{
    ssize_t received = mg_next()->recv(socket, buffer, size, flags);
    mg_socket_wait_note_result(socket, POLLIN, received < 0);
    return received;
}

MG_EXPORT ssize_t send(int socket, const void *buffer, size_t size, int flags)
{
    ssize_t sent = mg_next()->send(socket, buffer, size, flags);
    mg_socket_wait_note_result(socket, POLLOUT, sent < 0);
    return sent;
}

MG_EXPORT int accept(int socket, __SOCKADDR_ARG address, socklen_t *restrict length)
{
    int accepted = mg_next()->accept(socket, address, length);
    mg_socket_wait_note_result(socket, POLLIN, accepted < 0);
    return accepted;
}

MG_EXPORT ssize_t recvmsg(int socket, struct msghdr *message, int flags)
{
    ssize_t received;
    do
        received = mg_next()->recvmsg(socket, message, flags);
    while (received < 0 && mg_ipc_receive_should_repeat(socket));
    return received;
}
