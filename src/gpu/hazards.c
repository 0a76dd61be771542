/* The messages for code that goes wrong on a GPU, though nothing faults. */
#include "gpu/hazards.h"

#include <inttypes.h>

#include "check/settings.h"
#include "gpu/device.h"
#include "gpu/queue.h"
#include "gpu/workgroup.h"
#include "link/report.h"
#include "wave/hazards.h"
#include "wave/tlb.h"

static void add_site(struct mg_finding *finding, const char *role, struct mg_wave *wave, uint64_t pc,
                     int lane)
{
    const struct mg_worker *worker = mg_worker_current();
    struct mg_position position = mg_workgroup_position(worker->group, pc, (int)wave->number, lane);
    finding->gpu = (int32_t)worker->queue->gpu->index;
    mg_finding_add_site(finding, mg_site_on_gpu(role, &position, wave->tlb));
}

static void submit(struct mg_finding *finding, struct mg_hazard_text text)
{
    mg_finding_say(finding, "%s", text.problem);
    mg_finding_advise(finding, "%s", text.remedy);
    mg_report_submit(finding);
}

static void report_wait_states(struct mg_wave *wave, const struct mg_hazard *hazard)
{
    enum mg_finding_kind kind =
        hazard->grounds == MG_HAZARD_CERTAIN ? MG_FINDING_MISSING_WAIT_STATES : MG_FINDING_DOUBTFUL_HAZARD;
    struct mg_finding finding;
    if (!mg_report_begin(&finding, kind, hazard->second_pc, hazard->first_pc))
        return;
    add_site(&finding, "in", wave, hazard->second_pc, -1);
    add_site(&finding, "too soon after", wave, hazard->first_pc, -1);
    submit(&finding, mg_isa_explain_hazard(hazard));
}

/* Once for a kernel, whose every use of such a register is the same mistake. */
static void report_register(struct mg_wave *wave, uint64_t pc, const struct mg_excess *excess)
{
    enum mg_finding_kind kind =
        excess->is_doubtful ? MG_FINDING_DOUBTFUL_HAZARD : MG_FINDING_UNALLOCATED_REGISTER;
    struct mg_finding finding;
    if (!mg_report_begin(&finding, kind, mg_worker_current()->group->dispatch->launch.kernel_object, 0))
        return;
    add_site(&finding, "in", wave, pc, -1);
    submit(&finding, mg_isa_explain_excess(excess, mg_space_target(wave->tlb->space)));
}

static void report_lost_atomic(struct mg_wave *wave, uint64_t pc, unsigned lane, uint64_t address,
                               enum mg_home home)
{
    struct mg_finding finding;
    if (!mg_report_begin(&finding, MG_FINDING_LOST_ATOMIC, pc, 0))
        return;
    finding.address = address;
    mg_finding_say(&finding, "a float atomic at 0x%" PRIx64 " has no effect, as on a real %s", address,
                   mg_isa_target_name(mg_space_target(wave->tlb->space)));
    add_site(&finding, "in", wave, pc, (int)lane);
    mg_finding_note(&finding,
                    "the address is in fine-grained %s memory, where the hardware has no float atomics",
                    home == MG_HOME_HOST ? "host or managed" : "GPU");
    mg_report_submit(&finding);
}

void mg_hazards_listen(void)
{
    static struct mg_hazard_listener listener = {.too_few_wait_states = report_wait_states,
                                                 .unallocated_register = report_register,
                                                 .lost_atomic = report_lost_atomic};
    listener.with_doubtful = mg_check_enabled() & MG_CHECK_WAIT;
    mg_wave_hazard_listener = &listener;
}
