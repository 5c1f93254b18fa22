#include "runtime/faults.h"

#include <inttypes.h>
#include <stdio.h>

surd_status sd_faults_provide(sd_faults *faults, const surd_program *program, const sd_plan *plan,
                              void **buffers) {
    if (!plan->has_fault_record) return SURD_OK;
    size_t last = plan->bound_count - 1;
    const sd_buffer *buffer = &plan->buffers.items[last];
    if (!faults->sites)
        faults->sites = sd_calloc(program->source.node_count + 1, sizeof *faults->sites);
    if (!faults->sites) return SURD_E_MEMORY;
    if (!faults->record)
        faults->record = sd_tensor_allocate("the record of bad indices", program->options.device,
                                            buffer->dtype, &buffer->shape, true);
    if (!faults->record) return sd_failure();
    for (size_t i = 0; i < plan->sites.count; i++)
        faults->sites[plan->sites.items[i].id] = plan->sites.items[i];
    buffers[last] = faults->record->data;
    return SURD_OK;
}

static surd_status describe(const sd_fault *fault, const sd_range_site *site) {
    char line[320] = "", range[128];
    if (site->place)
        (void)snprintf(line, sizeof line, "%s: ", site->place);
    else if (site->line)
        (void)snprintf(line, sizeof line, "line %d: ", site->line);
    if (!site->what) return sd_fail(SURD_E_SHAPE, "%s%s: " SD_MIXES_ROWS, line, site->call);
    if (fault->low < 0 || fault->low == fault->high)
        (void)snprintf(range, sizeof range, " for an axis of extent %" PRId64, fault->high);
    else
        (void)snprintf(range, sizeof range, "; it must be at least %" PRId64 " and below %" PRId64,
                       fault->low, fault->high);
    bool is_negative = fault->index < 0 && !site->is_unsigned;
    uint64_t size = is_negative ? -(uint64_t)fault->index : (uint64_t)fault->index;
    if (site->is_cast)
        return sd_fail(SURD_E_TYPE, "%sthe integer %s%" PRIu64 " does not fit %s", line,
                       is_negative ? "-" : "", size, site->call);
    return sd_fail(SURD_E_INDEX, "%s%s: the %s %s%" PRIu64 " is out of range%s", line, site->call,
                   site->what, is_negative ? "-" : "", size, range);
}

surd_status sd_faults_report(sd_faults *faults) {
    sd_fault fault;
    SD_TRY(surd_tensor_read(faults->record, &fault, sizeof fault));
    if (fault.site) SD_TRY(surd_tensor_write(faults->record, &(sd_fault){0}, sizeof fault));
    faults->is_unread = false;
    if (fault.site == SD_FAULT_OF_PEER)
        return sd_fail(SURD_E_PEER, "rank %" PRId64 " met an index that is out of range",
                       fault.index);
    return fault.site ? describe(&fault, &faults->sites[fault.site]) : SURD_OK;
}

void sd_faults_free(sd_faults *faults) {
    surd_tensor_free(faults->record);
    sd_free(faults->sites);
}
