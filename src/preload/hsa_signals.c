/* Tells the race checker when HIP learns that a packet or a copy is complete. Work that the host submits
 * after that is ordered behind it, whereas work that merely comes later is not. */
#include "preload/hsa_signals.h"

#include "base/wakeup.h"
#include "check/race/host.h"
#include "check/settings.h"
#include "preload/library.h"
#include "preload/next.h"

#define VALUE_OFFSET 8 /* In amd_signal_t. */

static bool follows_order(void)
{
    return mg_check_enabled() & MG_CHECKS_OF_ORDER;
}

void mg_signals_note_value(uint64_t signal, int64_t value)
{
    if (value <= 0 && follows_order())
        mg_race_host_see(signal + VALUE_OFFSET);
}

static bool is_in_hip(const void *caller)
{
    static _Atomic(const void *) known;
    if (caller != known && mg_library_is_in_hip(caller))
        known = caller;
    return caller == known;
}

/* HIP sets each of its completion signals this way before it uses it. */
MG_EXPORT void hsa_signal_silent_store_relaxed(uint64_t signal, int64_t value)
{
    if (value > 0 && follows_order() && is_in_hip(__builtin_return_address(0)))
        mg_race_host_arm(signal + VALUE_OFFSET);
    MG_LIBRARY_NEXT(hsa_signal_silent_store_relaxed, MG_LIBRARY_ROCR)(signal, value);
}

MG_EXPORT int64_t hsa_signal_load_relaxed(uint64_t signal)
{
    int64_t value = MG_LIBRARY_NEXT(hsa_signal_load_relaxed, MG_LIBRARY_ROCR)(signal);
    mg_signals_note_value(signal, value);
    return value;
}

MG_EXPORT int hsa_amd_signal_async_handler(uint64_t signal, int condition, int64_t reference, void *handler,
                                           void *argument)
{
    if (follows_order())
        mg_race_host_disarm(signal + VALUE_OFFSET);
    return MG_LIBRARY_NEXT(hsa_amd_signal_async_handler, MG_LIBRARY_ROCR)(signal, condition, reference,
                                                                          handler, argument);
}

/* Another owner may get a signal at the same address. */
MG_EXPORT int hsa_signal_destroy(uint64_t signal)
{
    if (follows_order())
        mg_race_host_disarm(signal + VALUE_OFFSET);
    return MG_LIBRARY_NEXT(hsa_signal_destroy, MG_LIBRARY_ROCR)(signal);
}

/* Comes before and after each copy is submitted. ROCr leaves out its wait for a signal that it finds
 * complete. */
static void watch(uint32_t count, const uint64_t *signals, bool begins)
{
    if (!begins)
        mg_wakeup_worker(MG_WAKEUP_SOON);
    for (uint32_t i = 0; signals && follows_order() && i < count; i++)
        mg_race_host_watch(signals[i] + VALUE_OFFSET, begins);
}

MG_EXPORT int hsa_amd_memory_async_copy(void *to, uint64_t to_agent, const void *from, uint64_t from_agent,
                                        size_t size, uint32_t count, const uint64_t *awaited,
                                        uint64_t completion)
{
    watch(count, awaited, true);
    int status = MG_LIBRARY_NEXT(hsa_amd_memory_async_copy, MG_LIBRARY_ROCR)(
        to, to_agent, from, from_agent, size, count, awaited, completion);
    watch(count, awaited, false);
    return status;
}

MG_EXPORT int hsa_amd_memory_async_copy_on_engine(void *to, uint64_t to_agent, const void *from,
                                                  uint64_t from_agent, size_t size, uint32_t count,
                                                  const uint64_t *awaited, uint64_t completion, int engine,
                                                  bool needs_sdma)
{
    watch(count, awaited, true);
    int status = MG_LIBRARY_NEXT(hsa_amd_memory_async_copy_on_engine, MG_LIBRARY_ROCR)(
        to, to_agent, from, from_agent, size, count, awaited, completion, engine, needs_sdma);
    watch(count, awaited, false);
    return status;
}

MG_EXPORT int hsa_amd_memory_async_copy_rect(const void *to, const void *to_offset, const void *from,
                                             const void *from_offset, const void *range, uint64_t agent,
                                             int direction, uint32_t count, const uint64_t *awaited,
                                             uint64_t completion)
{
    watch(count, awaited, true);
    int status = MG_LIBRARY_NEXT(hsa_amd_memory_async_copy_rect, MG_LIBRARY_ROCR)(
        to, to_offset, from, from_offset, range, agent, direction, count, awaited, completion);
    watch(count, awaited, false);
    return status;
}

MG_EXPORT int hsa_amd_memory_async_batch_copy(const void *copies, uint32_t copy_count, uint32_t count,
                                              const uint64_t *awaited)
{
    watch(count, awaited, true);
    int status =
        MG_LIBRARY_NEXT(hsa_amd_memory_async_batch_copy, MG_LIBRARY_ROCR)(copies, copy_count, count, awaited);
    watch(count, awaited, false);
    return status;
}
