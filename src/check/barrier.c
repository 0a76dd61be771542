/* Finds a barrier that only some of a workgroup's waves reach.
 *
 * The hardware lets the others go on once a wave has ended, and kernels count on that when spare waves return
 * at once. So a wave that ends is reported only if it did work on its way, or the waves had already parted.
 */
#include "check/checkers.h"

static void report(struct mg_checked_group *group, struct mg_barrier_stop reached,
                   struct mg_barrier_stop passed, const char *role, struct mg_tlb *tlb)
{
    struct mg_finding finding;
    if (!mg_report_begin(&finding, MG_FINDING_DIVERGENT_BARRIER, reached.pc, 0))
        return;
    mg_finding_say(&finding, "only some waves of a workgroup reach a barrier");
    mg_checked_add_site(&finding, "in", mg_checked_position(group, reached.pc, (int)reached.wave, -1), tlb);
    mg_checked_add_site(&finding, role, mg_checked_position(group, passed.pc, (int)passed.wave, -1), tlb);
    mg_report_submit(&finding);
}

static struct mg_barrier_stop stop_of_first(const struct mg_barriers *barriers, uint32_t waves)
{
    unsigned wave = (unsigned)__builtin_ctz(waves);
    return (struct mg_barrier_stop){barriers->stopped_at[wave], wave};
}

void mg_barrier_check(struct mg_checked_group *group, uint32_t waves, struct mg_tlb *tlb)
{
    struct mg_barriers *barriers = &group->barriers;
    struct mg_barrier_stop first = stop_of_first(barriers, waves);
    struct mg_barrier_stop *parted = barriers->parted;
    if (barriers->ended && parted[0].pc) {
        bool second_is_behind = waves >> parted[1].wave & 1 && !(waves >> parted[0].wave & 1);
        report(group, parted[second_is_behind], parted[!second_is_behind], "others went on to another, in",
               tlb);
    } else if (barriers->ended & barriers->working) {
        report(group, first, stop_of_first(barriers, barriers->ended & barriers->working),
               "others ended without it, in", tlb);
    }
    for (uint32_t rest = waves; rest && !parted[0].pc; rest &= rest - 1) {
        if (stop_of_first(barriers, rest).pc != first.pc) {
            parted[0] = first;
            parted[1] = stop_of_first(barriers, rest);
        }
    }
    barriers->working = barriers->ended = 0;
}
