/* Finds the record of a communicator, a process or a thread, and makes it if it is new. */
#include "monitor/communicators.h"

#include "base/alloc.h"
#include "base/tree.h"

#define MOST_RANKS (1 << 20)

/* The ranks that ncclCommGrow adds know their communicator by another id than the ranks that it had. */
struct alias {
    uint64_t alias, id;
};

static int compare_aliases(const void *left, const void *right)
{
    return MG_ORDER(((const struct alias *)left)->alias, ((const struct alias *)right)->alias);
}

void mg_communicators_add_alias(struct mg_collectives *self, uint64_t alias, uint64_t id)
{
    struct alias new = {alias, id}, *known = mg_tree_find(self->alias_tree, &new, compare_aliases);
    if (known)
        *known = new;
    else
        mg_tree_add_copy(&self->alias_tree, &new, sizeof new, compare_aliases);
}

static int compare_communicators(const void *left, const void *right)
{
    const struct mg_communicator *a = left, *b = right;
    return MG_ORDER(a->id, b->id) ?: MG_ORDER(a->size, b->size);
}

struct mg_communicator *mg_communicators_find(struct mg_collectives *self, const struct mg_call *call)
{
    if (call->rank >= call->size || call->size > MOST_RANKS)
        return NULL;
    const struct alias *alias =
        mg_tree_find(self->alias_tree, &(struct alias){.alias = call->communicator}, compare_aliases);
    struct mg_communicator new = {.id = alias ? alias->id : call->communicator, .size = call->size};
    struct mg_communicator *communicator = mg_tree_find(self->communicator_tree, &new, compare_communicators);
    if (communicator)
        return communicator;
    communicator = mg_tree_add_copy(&self->communicator_tree, &new, sizeof new, compare_communicators);
    self->communicators =
        (struct mg_communicator **)mg_alloc_grow((void *)self->communicators, &self->communicator_capacity,
                                                 self->communicator_count + 1, sizeof(void *));
    self->communicators[self->communicator_count++] = communicator;
    communicator->number = (uint32_t)self->communicator_count;
    communicator->members = mg_alloc(call->size * sizeof *communicator->members);
    TAILQ_INIT(&communicator->rounds);
    TAILQ_INIT(&communicator->transfers);
    return communicator;
}

static int compare_processes(const void *left, const void *right)
{
    return MG_ORDER(((const struct mg_calling_process *)left)->pid,
                    ((const struct mg_calling_process *)right)->pid);
}

struct mg_calling_process *mg_communicators_process(struct mg_collectives *self, pid_t pid)
{
    struct mg_calling_process new = {.pid = pid};
    return mg_tree_find(self->process_tree, &new, compare_processes)
               ?: mg_tree_add_copy(&self->process_tree, &new, sizeof new, compare_processes);
}

struct mg_calling_thread *mg_communicators_thread(struct mg_collectives *self, pid_t pid, uint64_t id)
{
    struct mg_calling_process *process = mg_communicators_process(self, pid);
    for (struct mg_calling_thread *thread = process->threads; thread; thread = thread->next_in_process)
        if (thread->id == id)
            return thread;
    struct mg_calling_thread *thread = mg_alloc(sizeof *thread);
    thread->id = id;
    thread->next_in_process = process->threads;
    process->threads = thread;
    TAILQ_INIT(&thread->unsettled);
    TAILQ_INIT(&thread->open);
    self->threads = (struct mg_calling_thread **)mg_alloc_grow((void *)self->threads, &self->thread_capacity,
                                                               self->thread_count + 1, sizeof(void *));
    return self->threads[self->thread_count++] = thread;
}

static void leave_process(struct mg_member *member)
{
    LIST_REMOVE(member, in_process);
    struct mg_member *before = member;
    while (before->next_sibling != member)
        before = before->next_sibling;
    before->next_sibling = member->next_sibling;
}

struct mg_member *mg_communicators_enrol(struct mg_collectives *self, struct mg_communicator *communicator,
                                         uint32_t rank, pid_t pid, int32_t world_rank)
{
    struct mg_member *member = &communicator->members[rank];
    member->world_rank = world_rank;
    if (member->process && member->process->pid == pid)
        return member;
    if (member->process)
        leave_process(member);
    else
        communicator->enrolled++;
    member->communicator = communicator;
    member->process = mg_communicators_process(self, pid);
    struct mg_member *sibling = LIST_FIRST(&member->process->members);
    while (sibling && sibling->communicator != communicator)
        sibling = LIST_NEXT(sibling, in_process);
    member->next_sibling = sibling ? sibling->next_sibling : member;
    if (sibling)
        sibling->next_sibling = member;
    LIST_INSERT_HEAD(&member->process->members, member, in_process);
    return member;
}
