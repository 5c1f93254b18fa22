/* A run: one thread's bindings, results and working memory for a program. */
#include "base/queue.h"
#include "plan/describe.h"
#include "runtime/faults.h"

#include <stdio.h>
#include <string.h>

struct surd_run {
    surd_program *program;
    sd_bindings bound;
    surd_tensor **owned; /* by port: where an output goes that is not bound */
    struct port_notes {
        sd_addresses addresses; /* of its tensor */
        bool was_refused;       /* its latest binding failed */
    } * notes;                  /* by port */
    sd_queue ends;              /* has room for every port */
    bool was_rebound, was_reshaped;
    bool is_ready, has_failed;
    sd_key key;
    sd_specialisation *current;
    SD_ARRAY(void *) buffers;
    void *workspace_block, *workspace;
    size_t workspace_bytes;
    sd_launch launch;
    sd_history history;
    sd_faults faults;
};

static const sd_source *source_of(const surd_run *run) { return &run->program->source; }

static surd_device *device_of(const surd_run *run) { return run->program->options.device; }

surd_run *surd_run_new(surd_program *program) {
    if (!program) {
        sd_fail_null("run_new", "the program");
        return NULL;
    }
    surd_run *run = sd_calloc(1, sizeof *run);
    if (!run) return NULL;
    size_t ports = program->source.port_count;
    atomic_fetch_add(&program->references, 1);
    *run = (surd_run){.program = program,
                      .bound.tensors = sd_calloc(ports, sizeof(surd_tensor *)),
                      .bound.holds_rows = sd_calloc(ports, sizeof(bool)),
                      .owned = sd_calloc(ports, sizeof(surd_tensor *)),
                      .notes = sd_calloc(ports, sizeof(struct port_notes)),
                      .was_reshaped = true};
    if (run->bound.tensors && run->bound.holds_rows && run->owned && run->notes &&
        SD_RESERVE(&run->ends, ports))
        return run;
    surd_run_free(run);
    return NULL;
}

static void free_workspace(surd_run *run) {
    if (run->workspace_block)
        device_of(run)->backend->release(device_of(run), run->workspace_block);
    run->workspace_block = NULL;
}

static void drop_plan(surd_run *run) {
    if (run->history.recordings) device_of(run)->backend->forget(device_of(run), &run->history);
    sd_specialisation_free(run->current);
}

void surd_run_free(surd_run *run) {
    if (!run) return;
    for (size_t i = 0; run->bound.tensors && run->owned && i < source_of(run)->port_count; i++) {
        surd_tensor_free(run->bound.tensors[i]);
        surd_tensor_free(run->owned[i]);
    }
    drop_plan(run);
    free_workspace(run);
    sd_faults_free(&run->faults);
    surd_program_free(run->program);
    sd_free(run->bound.tensors);
    sd_free(run->bound.holds_rows);
    sd_free(run->owned);
    sd_free(run->notes);
    sd_free(run->ends.items);
    sd_free(run->key.items);
    sd_free(run->buffers.items);
    sd_free(run);
}

static surd_status find_port(const surd_run *run, const char *call, bool is_output,
                             const char *name, size_t *index) {
    if (!run) return sd_fail_null(call, "the run");
    if (!name) return sd_fail(SURD_E_ARGUMENT, "%s: the name is NULL", call);
    const sd_port *port =
        sd_table_find_named(is_output ? &run->program->outputs : &run->program->inputs, name);
    if (!port)
        return sd_fail(SURD_E_NAME, "%s: the program has no %s '%.200s'", call,
                       is_output ? "output" : "input", name);
    *index = (size_t)(port - source_of(run)->ports);
    return SURD_OK;
}

static bool is_written(const surd_run *run, size_t index) {
    return index >= source_of(run)->input_count || source_of(run)->ports[index].update;
}

static surd_status check_tensor(const surd_run *run, const char *call, size_t index,
                                const surd_tensor *tensor) {
    const sd_port *port = &source_of(run)->ports[index];
    const sd_shape *shape = port->value->shape;
    if (!tensor) return sd_fail_null(call, "the tensor");
    if (tensor->device != device_of(run))
        return sd_fail(SURD_E_DEVICE, "%s: '%s' is on %s, but the program runs on %s", call,
                       port->name, tensor->device->name, device_of(run)->name);
    sd_shape compared = tensor->layout.shape;
    if (run->bound.holds_rows[index]) compared.dims[0] = shape->dims[0];
    if (tensor->dtype != port->value->dtype || sd_shapes_differ(shape, &compared)) {
        /* The source's own list of dimensions, since its graph may be growing in another thread. */
        sd_dims dims = {.entries.items = source_of(run)->dims};
        return sd_fail(tensor->dtype == port->value->dtype ? SURD_E_SHAPE : SURD_E_TYPE,
                       "%s: '%s' is %s %s, but the tensor is %s %s", call, port->name,
                       surd_dtype_name(port->value->dtype), sd_dims_text(&dims, shape).s,
                       surd_dtype_name(tensor->dtype), sd_shape_text(&tensor->layout.shape).s);
    }
    if (is_written(run, index) && tensor->is_read_only)
        return sd_fail(SURD_E_ARGUMENT, "%s: '%s' is written to, but the tensor is read-only", call,
                       port->name);
    if (is_written(run, index) && sd_tensor_repeats(tensor))
        return sd_fail(SURD_E_ARGUMENT, "%s: '%s' is written to, but its strides repeat elements",
                       call, port->name);
    return SURD_OK;
}

static void set_binding(surd_run *run, size_t index, surd_tensor *tensor, bool was_refused) {
    surd_tensor *old = run->bound.tensors[index];
    run->was_reshaped |=
        !old || !tensor || memcmp(&old->layout, &tensor->layout, sizeof old->layout) != 0;
    run->was_rebound = true;
    run->notes[index].was_refused = was_refused;
    run->bound.tensors[index] = surd_tensor_retain(tensor);
    surd_tensor_free(old);
}

typedef enum { INPUT, ROWS, OUTPUT } port_use;

static surd_status bind(surd_run *run, const char *call, port_use use, const char *name,
                        surd_tensor *tensor) {
    size_t index;
    SD_TRY(find_port(run, call, use == OUTPUT, name, &index));
    run->was_reshaped |= run->bound.holds_rows[index] != (use == ROWS);
    run->bound.holds_rows[index] = use == ROWS;
    surd_status status = check_tensor(run, call, index, tensor);
    set_binding(run, index, status == SURD_OK ? tensor : NULL, status != SURD_OK);
    return status;
}

surd_status surd_bind(surd_run *run, const char *name, surd_tensor *tensor) {
    return bind(run, "bind", INPUT, name, tensor);
}

surd_status surd_internal_bind_rows(surd_run *run, const char *name, surd_tensor *tensor) {
    return bind(run, "bind", ROWS, name, tensor);
}

void surd_internal_set_share(surd_run *run, const sd_share *share) {
    run->bound.is_shared = run->was_reshaped = true;
    run->bound.share = *share;
}

surd_status surd_bind_output(surd_run *run, const char *name, surd_tensor *tensor) {
    return bind(run, "bind_output", OUTPUT, name, tensor);
}

surd_status surd_unbind_output(surd_run *run, const char *name) {
    size_t index;
    SD_TRY(find_port(run, "unbind_output", true, name, &index));
    set_binding(run, index, NULL, false);
    return SURD_OK;
}

/* An output would otherwise go to a tensor of the run's own, and the caller's be left unwritten. */
static surd_status check_refusals(const surd_run *run) {
    for (size_t i = source_of(run)->input_count; i < source_of(run)->port_count; i++)
        if (run->notes[i].was_refused)
            return sd_fail(SURD_E_NAME, "the output '%s' could not be bound; bind or unbind it",
                           source_of(run)->ports[i].name);
    return SURD_OK;
}

static surd_status fail_overlap(const surd_run *run, size_t a, size_t b) {
    const sd_port *ports = source_of(run)->ports;
    return sd_fail(SURD_E_ARGUMENT,
                   "the tensors of '%s' and '%s' overlap, and one is written to; use surd_update "
                   "to change a tensor in place",
                   ports[a < b ? a : b].name, ports[a < b ? b : a].name);
}

/* Going down by their ends, a tensor meets an earlier one if it meets the one that starts lowest.
 */
static surd_status check_overlaps(surd_run *run) {
    run->ends.count = 0;
    for (size_t i = 0; i < source_of(run)->port_count; i++) {
        if (surd_tensor_count(run->bound.tensors[i]) == 0) continue;
        run->notes[i].addresses = sd_tensor_addresses(run->bound.tensors[i]);
        (void)sd_queue_push(&run->ends, (sd_queued){run->notes[i].addresses.end, i});
    }
    sd_queued lowest = {.key = UINT64_MAX}, lowest_written = lowest;
    while (run->ends.count) {
        sd_queued end = sd_queue_pop(&run->ends);
        sd_queued start = {run->notes[end.item].addresses.start, end.item};
        bool writes = is_written(run, end.item);
        sd_queued rival = writes ? lowest : lowest_written;
        if (rival.key < end.key) return fail_overlap(run, rival.item, end.item);
        if (start.key < lowest.key) lowest = start;
        if (writes) lowest_written = start;
    }
    return SURD_OK;
}

static surd_status choose_plan(surd_run *run) {
    SD_TRY(sd_make_key(run->program, &run->bound, &run->key));
    if (run->current && sd_has_key(run->current, &run->key)) return SURD_OK;
    sd_specialisation *found;
    SD_TRY(sd_specialise(run->program, &run->bound, &run->key, &found));
    drop_plan(run);
    run->current = found;
    run->is_ready = false;
    return SURD_OK;
}

bool surd_internal_keeps_plan(surd_run *run) {
    if (!run->is_ready) return false;
    if (!run->was_reshaped && !run->program->has_deciding_inputs) return true;
    return sd_make_key(run->program, &run->bound, &run->key) == SURD_OK &&
           sd_has_key(run->current, &run->key);
}

static surd_status provide_workspace(surd_run *run) {
    const sd_specialisation *s = run->current;
    size_t bytes = sd_workspace_bytes(s->plan, s->executable);
    if (!SD_RESERVE(&run->buffers, s->plan->buffers.count)) return SURD_E_MEMORY;
    if (!run->workspace_block || bytes > run->workspace_bytes) {
        free_workspace(run);
        run->workspace_bytes = bytes;
        surd_status status = s->device->backend->allocate(s->device, bytes, false,
                                                          &run->workspace_block, &run->workspace);
        if (status == SURD_E_MEMORY)
            return sd_fail(status, "the intermediate results are too large: %s", surd_last_error());
        SD_TRY(status);
    }
    run->launch =
        sd_locate_buffers(s->device, s->plan, s->executable, run->workspace, run->buffers.items);
    run->launch.history = &run->history;
    return sd_faults_provide(&run->faults, run->program, s->plan, run->buffers.items);
}

/* A result that the caller has retained, or bound somewhere, is theirs from then on. */
static surd_status provide_output(surd_run *run, size_t index) {
    const sd_buffer *buffer = &run->current->plan->buffers.items[index];
    surd_tensor **owned = &run->owned[index];
    if (*owned && atomic_load(&(*owned)->references) == 1 &&
        (run->is_ready || (*owned)->capacity >= sd_buffer_bytes(buffer))) {
        if (!run->is_ready) sd_tensor_reshape(*owned, &buffer->shape);
        return SURD_OK;
    }
    char what[128];
    (void)snprintf(what, sizeof what, "the output '%.100s'", buffer->name);
    surd_tensor_free(*owned);
    *owned = sd_tensor_allocate(what, device_of(run), buffer->dtype, &buffer->shape, true);
    return *owned ? SURD_OK : sd_failure();
}

static surd_status prepare(surd_run *run) {
    const sd_source *source = source_of(run);
    if (run->was_rebound) SD_TRY(check_refusals(run));
    if (run->was_rebound) SD_TRY(check_overlaps(run));
    if (run->was_reshaped || run->program->has_deciding_inputs) SD_TRY(choose_plan(run));
    if (!run->is_ready) SD_TRY(provide_workspace(run));
    size_t first = run->was_rebound || !run->is_ready ? 0 : source->input_count;
    for (size_t i = first; i < source->port_count; i++) {
        if (i >= source->input_count && !run->bound.tensors[i]) SD_TRY(provide_output(run, i));
        run->buffers.items[i] =
            surd_tensor_data(run->bound.tensors[i] ? run->bound.tensors[i] : run->owned[i]);
    }
    run->was_rebound = run->was_reshaped = false;
    return SURD_OK;
}

surd_status surd_prepare(surd_run *run) {
    if (!run) return sd_fail_null("prepare", "the run");
    surd_status status = prepare(run);
    run->is_ready = status == SURD_OK;
    run->has_failed = !run->is_ready;
    return status;
}

/* An earlier execution's fault comes out before one that is waited for starts, since that would
 * change state and then seem to fail. */
static surd_status report_earlier_fault(surd_run *run) {
    return run->faults.is_unread ? sd_faults_report(&run->faults) : SURD_OK;
}

/* After an execution that was waited for. One that met a bad index has no results. */
static surd_status conclude(surd_run *run, surd_status status) {
    if (status == SURD_OK && sd_can_fault(run->current->plan))
        status = sd_faults_report(&run->faults);
    if (status == SURD_E_INDEX || status == SURD_E_SHAPE || status == SURD_E_TYPE ||
        status == SURD_E_PEER)
        run->is_ready = false, run->has_failed = true;
    return status;
}

surd_status surd_execute(surd_run *run, surd_stream *stream) {
    if (run && stream && stream->device != device_of(run))
        return sd_fail(SURD_E_DEVICE, "execute: the stream is on %s, but the program runs on %s",
                       stream->device->name, device_of(run)->name);
    /* The stream may still be computing a value that decides the shapes. */
    if (run && stream && run->program->has_deciding_inputs) {
        surd_status status = surd_stream_synchronize(stream);
        if (status != SURD_OK)
            return sd_fail(status, "execute: cannot read the inputs that decide shapes: %s",
                           surd_last_error());
    }
    SD_TRY(surd_prepare(run));
    run->launch.stream = stream;
    const sd_backend *backend = device_of(run)->backend;
    if (stream && !sd_is_host(stream->device)) {
        run->faults.is_unread |= sd_can_fault(run->current->plan);
        return backend->launch(run->current->executable, &run->launch);
    }
    SD_TRY(report_earlier_fault(run));
    return conclude(run, backend->launch(run->current->executable, &run->launch));
}

surd_status surd_run_wait(surd_run *run) {
    if (!run) return sd_fail_null("run_wait", "the run");
    if (run->faults.record) return sd_faults_report(&run->faults);
    if (!sd_is_host(device_of(run))) device_of(run)->backend->settle(device_of(run));
    return SURD_OK;
}

const surd_options *sd_run_options(const surd_run *run) { return &run->program->options; }

const surd_program *surd_internal_run_program(const surd_run *run) { return run->program; }

sd_specialisation *sd_run_specialisation(const surd_run *run) { return run->current; }

surd_status sd_run_timed(surd_run *run, int64_t *ends) {
    run->launch.stream = NULL;
    SD_TRY(report_earlier_fault(run));
    return conclude(run,
                    device_of(run)->backend->time(run->current->executable, &run->launch, ends));
}

static surd_status check_ready(const surd_run *run, const char *call) {
    if (!run) return sd_fail_null(call, "the run");
    if (run->is_ready) return SURD_OK;
    if (run->has_failed) return sd_failure();
    return sd_fail(SURD_E_ARGUMENT, "%s: the run has not been prepared or executed", call);
}

surd_tensor *surd_result(surd_run *run, const char *name) {
    size_t index;
    if (find_port(run, "result", true, name, &index) != SURD_OK ||
        check_ready(run, "result") != SURD_OK)
        return NULL;
    return run->bound.tensors[index] ? run->bound.tensors[index] : run->owned[index];
}

size_t surd_run_kernels(const surd_run *run) {
    return run && run->is_ready ? run->current->plan->steps.count : 0;
}

const char *surd_run_engine(const surd_run *run, size_t kernel) {
    if (kernel >= surd_run_kernels(run)) return NULL;
    return sd_part_of(run->current->executable, kernel)->engine;
}

size_t surd_run_workspace_bytes(const surd_run *run) {
    if (!run || !run->is_ready) return 0;
    return sd_workspace_bytes(run->current->plan, run->current->executable);
}

char *surd_run_describe(const surd_run *run, surd_format format) {
    if (check_ready(run, "run_describe") != SURD_OK) return NULL;
    if (format != SURD_FORMAT_SOURCE)
        return sd_plan_describe(run->current->plan, run->current->executable, format);
    const surd_device *device = device_of(run);
    if (device->backend->source)
        return sd_strdup(device->backend->source(run->current->executable));
    surd_internal_set_error(SURD_E_DEVICE, "run_describe: no source is generated for %s",
                            device->name);
    return NULL;
}
