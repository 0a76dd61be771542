/* Hooks the functions that a host spins on, so that its spinning does not hide a hang. It changes no result.
 */
#include "link/polls.h"
#include "preload/library.h"
#include "preload/next.h"
#include "preload/providers.h"
#include "quirks/proxy_wait.h"

#define HIP_NOT_READY 600

/* HIP spins on it while a queue is full, and so do many locks and barriers. */
MG_EXPORT int sched_yield(void)
{
    mg_polls_note_failure();
    return mg_proxy_wait_replace_yield() ? 0 : mg_next()->sched_yield();
}

static int note_query(int status)
{
    if (status == HIP_NOT_READY)
        mg_polls_note_failure();
    return status;
}

MG_EXPORT int hipEventQuery(void *event)
{
    return note_query(MG_LIBRARY_NEXT(hipEventQuery, MG_LIBRARY_HIP)(event));
}

MG_EXPORT int hipStreamQuery(void *stream)
{
    return note_query(MG_LIBRARY_NEXT(hipStreamQuery, MG_LIBRARY_HIP)(stream));
}

MG_EXPORT int hipStreamQuery_spt(void *stream)
{
    return note_query(MG_LIBRARY_NEXT(hipStreamQuery_spt, MG_LIBRARY_HIP)(stream));
}

/* An argument of MPI's is an int or a pointer, depending on the implementation, and either fills one register
 * or one slot of the stack. So one list serves all: a function with fewer arguments ignores the rest. */
#define PARAMETERS \
    void *a, void *b, void *c, void *d, void *e, void *f, void *g, void *h, void *i, void *j, void *k, void *l
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l

#define BLOCKING(function)                                                 \
    MG_EXPORT int function(PARAMETERS)                                     \
    {                                                                      \
        mg_polls_enter_wait();                                             \
        int status = MG_LIBRARY_NEXT(function, MG_LIBRARY_MPI)(ARGUMENTS); \
        mg_polls_leave_wait();                                             \
        return status;                                                     \
    }

/* `flag` is the parameter that says whether the operation has completed. */
#define POLLING(function, flag)                                            \
    MG_EXPORT int function(PARAMETERS)                                     \
    {                                                                      \
        int status = MG_LIBRARY_NEXT(function, MG_LIBRARY_MPI)(ARGUMENTS); \
        if (!status && !*(int *)(flag))                                    \
            mg_polls_note_failure();                                       \
        return status;                                                     \
    }

BLOCKING(MPI_Allgather)
BLOCKING(MPI_Allgatherv)
BLOCKING(MPI_Allreduce)
BLOCKING(MPI_Alltoall)
BLOCKING(MPI_Alltoallv)
BLOCKING(MPI_Barrier)
BLOCKING(MPI_Bcast)
BLOCKING(MPI_Gather)
BLOCKING(MPI_Gatherv)
BLOCKING(MPI_Mprobe)
BLOCKING(MPI_Probe)
BLOCKING(MPI_Recv)
BLOCKING(MPI_Reduce)
BLOCKING(MPI_Reduce_scatter)
BLOCKING(MPI_Scatter)
BLOCKING(MPI_Scatterv)
BLOCKING(MPI_Send)
BLOCKING(MPI_Sendrecv)
BLOCKING(MPI_Ssend)
BLOCKING(MPI_Wait)
BLOCKING(MPI_Waitall)
BLOCKING(MPI_Waitany)
BLOCKING(MPI_Waitsome)

POLLING(MPI_Iprobe, d)
POLLING(MPI_Test, b)
POLLING(MPI_Testall, c)
POLLING(MPI_Testany, d)
