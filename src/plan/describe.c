#include "plan/describe.h"

#include "graph/print.h"
#include "plan/exchange.h"

#include <inttypes.h>
#include <string.h>

static const char axis_names[SURD_MAX_RANK + 1] = "ijklmnpq";

static void print_buffer_name(sd_string *out, const sd_plan *plan, size_t index) {
    const sd_buffer *buffer = &plan->buffers.items[index];
    if (buffer->name)
        sd_string_printf(out, "%s", buffer->name);
    else
        sd_string_printf(out, "%s#%zu", buffer->kind == SD_BUFFER_CONSTANT ? "constant" : "temp",
                         index);
}

static void print_axes(sd_string *out, sd_axes axes) {
    sd_string_printf(out, "[");
    for (int i = 0; i < SURD_MAX_RANK; i++)
        if (sd_has_axis(axes, i))
            sd_string_printf(out, "%s%c", axes & sd_first_axes(i) ? "," : "", axis_names[i]);
    sd_string_printf(out, "]");
}

static void print_access(sd_string *out, const sd_plan *plan, const sd_access *access) {
    print_buffer_name(out, plan, (size_t)access->buffer);
    sd_string_printf(out, "[");
    const char *plus = "";
    for (int i = 0; i < SURD_MAX_RANK; i++) {
        if (!access->strides[i]) continue;
        sd_string_printf(out, "%s", plus);
        if (access->strides[i] != 1) sd_string_printf(out, "%" PRId64 "*", access->strides[i]);
        sd_string_printf(out, "%c", axis_names[i]);
        plus = " + ";
    }
    if (access->offset || !*plus) sd_string_printf(out, "%s%" PRId64, plus, access->offset);
    sd_string_printf(out, "]");
}

static void print_value(sd_string *out, const sd_loop *loop, int index) {
    const sd_instr *instr = &loop->instrs[index];
    if (instr->kind == SD_INSTR_CONSTANT)
        sd_print_element(out, instr->dtype, &instr->constant);
    else
        sd_string_printf(out, "v%d", index);
}

static const char *call_name(const sd_instr *instr) {
    if (instr->kind == SD_INSTR_SECOND) return "second";
    return instr->over && instr->primitive == SD_ADD ? "sum" : sd_primitives[instr->primitive].name;
}

static void print_call(sd_string *out, const sd_loop *loop, const sd_instr *instr) {
    sd_string_printf(out, "%s", call_name(instr));
    if (instr->over) print_axes(out, instr->over);
    for (int i = 0; i < instr->operand_count; i++) {
        sd_string_printf(out, i ? ", " : "(");
        print_value(out, loop, instr->operands[i]);
    }
    if (instr->immediate) sd_string_printf(out, ", %d", instr->immediate);
    sd_string_printf(out, ")");
}

static void print_instr(sd_string *out, const sd_plan *plan, const sd_step *step, int index) {
    const sd_instr *instr = &step->loop.instrs[index];
    sd_string_printf(out, "  ");
    if (instr->kind == SD_INSTR_STORE || instr->kind == SD_INSTR_SINK) {
        print_access(out, plan, &step->accesses[instr->access]);
    } else {
        sd_string_printf(out, "v%d: %s", index, surd_dtype_name(instr->dtype));
        print_axes(out, instr->axes);
    }
    sd_string_printf(out, " = ");
    if (instr->kind == SD_INSTR_LOAD)
        print_access(out, plan, &step->accesses[instr->access]);
    else if (instr->kind == SD_INSTR_STORE)
        print_value(out, &step->loop, instr->operands[0]);
    else
        print_call(out, &step->loop, instr);
    sd_string_printf(out, "\n");
}

static void print_dot(sd_string *out, const sd_plan *plan, const sd_step *step,
                      const char *engine) {
    const sd_dot *dot = &step->dot;
    sd_string_printf(out, "dot %s, batch %s, m=%" PRId64 " n=%" PRId64 " k=%" PRId64,
                     surd_dtype_name(dot->dtype), sd_shape_text(&dot->batch).s, dot->m, dot->n,
                     dot->k);
    sd_string_printf(out, " (%s)\n  ", engine);
    const char *after[] = {" = ", " @ ", "\n"};
    for (int i = 0; i < 3; i++) {
        print_buffer_name(out, plan, (size_t)step->accesses[(i + 2) % 3].buffer);
        sd_string_printf(out, "%s", after[i]);
    }
}

static void print_routine(sd_string *out, const sd_plan *plan, const sd_step *step,
                          const char *engine) {
    sd_string_printf(out, "%s (%s)\n", step->routine.name, engine);
    for (int i = 0; i < step->access_count; i++) {
        const sd_routine_array *array = &step->routine.arrays[i];
        sd_string_printf(out, step->accesses[i].writes ? "  writes " : "  reads ");
        print_buffer_name(out, plan, (size_t)step->accesses[i].buffer);
        sd_string_printf(out, ": %s %s\n", surd_dtype_name(array->dtype),
                         sd_shape_text(&array->layout.shape).s);
    }
}

static void summarise_bucket(sd_string *out, const sd_step *step) {
    int64_t elements = 0;
    for (int i = 0; i < step->access_count; i++)
        elements += sd_shape_count(&step->routine.arrays[i].layout.shape);
    sd_string_printf(out, "%s %s (%" PRId64 ",)", step->routine.name,
                     surd_dtype_name(step->routine.arrays->dtype), elements);
}

static void print_bucket(sd_string *out, const sd_plan *plan, const sd_step *step,
                         const char *engine) {
    summarise_bucket(out, step);
    sd_string_printf(out, " (%s)\n  in place: ", engine);
    for (int i = 0; i < step->access_count; i++) {
        enum { NAMES_IN_A_LINE = 8 };
        if (i) sd_string_printf(out, i % NAMES_IN_A_LINE ? ", " : ",\n    ");
        print_buffer_name(out, plan, (size_t)step->accesses[i].buffer);
    }
    sd_string_printf(out, "\n");
}

static void print_loop(sd_string *out, const sd_plan *plan, const sd_step *step,
                       const char *engine) {
    const sd_shape *domain = &step->loop.domain;
    sd_string_printf(out, domain->rank ? "loop" : "once");
    for (int i = 0; i < domain->rank; i++)
        sd_string_printf(out, "%s %c < %" PRId64, i ? "," : "", axis_names[i], domain->dims[i]);
    sd_string_printf(out, " (%s)\n", engine);
    for (int i = 0; i < step->loop.count; i++)
        if (step->loop.instrs[i].kind != SD_INSTR_CONSTANT) print_instr(out, plan, step, i);
}

static void print_step(sd_string *out, const sd_plan *plan, const sd_executable *executable,
                       size_t index) {
    const sd_step *step = &plan->steps.items[index];
    const char *engine = sd_part_of(executable, index)->engine;
    sd_string_printf(out, "kernel %zu: ", index);
    switch (step->kind) {
    case SD_STEP_LOOP: print_loop(out, plan, step, engine); break;
    case SD_STEP_DOT: print_dot(out, plan, step, engine); break;
    case SD_STEP_ROUTINE:
        (sd_step_is_collective(step) ? print_bucket : print_routine)(out, plan, step, engine);
        break;
    }
}

static void print_chain(sd_string *out, const sd_chain *chain) {
    sd_string_printf(out, "chain of kernels %d to %d, in %" PRId64 " slices\n", chain->first_step,
                     chain->first_step + chain->step_count - 1, chain->outer * chain->slices);
}

static void print_buffer(sd_string *out, const sd_plan *plan, size_t index) {
    const sd_buffer *buffer = &plan->buffers.items[index];
    print_buffer_name(out, plan, index);
    sd_string_printf(out, ": %s %s", surd_dtype_name(buffer->dtype),
                     sd_shape_text(&buffer->shape).s);
    if (buffer->kind == SD_BUFFER_WORKSPACE)
        sd_string_printf(out, ", bytes %zu to %zu, kernels %d to %d", buffer->offset,
                         buffer->offset + sd_buffer_bytes(buffer), buffer->first_step,
                         buffer->last_step);
    if (buffer->bucket) sd_string_printf(out, ", in the bucket temp#%d", buffer->bucket);
    if (buffer->kind == SD_BUFFER_SLICE)
        sd_string_printf(out, ", a slice at a time, kernels %d to %d", buffer->first_step,
                         buffer->last_step);
    sd_string_printf(out, "\n");
}

static void draw(sd_string *out, const sd_plan *plan, const sd_executable *executable) {
    sd_string label = {0};
    sd_string_printf(out, "digraph plan {\n  node [shape=box, style=rounded];\n");
    for (size_t i = 0; i < plan->buffers.count; i++) {
        if (plan->buffers.items[i].first_step < 0) continue;
        print_buffer(&label, plan, i);
        sd_print_box(out, "buffer", i, &label);
    }
    sd_string_printf(out, "  node [style=solid];\n");
    for (size_t i = 0; i < plan->steps.count; i++) {
        const sd_step *step = &plan->steps.items[i];
        if (step->chain) print_chain(&label, step->chain);
        print_step(&label, plan, executable, i);
        sd_print_box(out, "kernel", i, &label);
        for (int k = 0; k < step->access_count; k++) {
            if (step->accesses[k].writes)
                sd_string_printf(out, "  kernel%zu -> buffer%d;\n", i, step->accesses[k].buffer);
            else
                sd_string_printf(out, "  buffer%d -> kernel%zu;\n", step->accesses[k].buffer, i);
        }
    }
    sd_string_printf(out, "}\n");
}

char *sd_plan_describe(const sd_plan *plan, const sd_executable *executable, surd_format format) {
    if (sd_check_format("run_describe", format) != SURD_OK) return NULL;
    sd_string out = {0};
    if (format == SURD_FORMAT_GRAPHVIZ) {
        draw(&out, plan, executable);
        return sd_string_finish(&out);
    }
    for (size_t i = 0; i < plan->steps.count; i++) {
        const sd_chain *chain = plan->steps.items[i].chain;
        if (chain && chain->first_step == (int)i) print_chain(&out, chain);
        print_step(&out, plan, executable, i);
    }
    sd_string_printf(&out, "memory: %zu bytes between kernels\n", plan->workspace_bytes);
    for (size_t i = plan->bound_count; i < plan->buffers.count; i++) {
        if (plan->buffers.items[i].first_step < 0) continue;
        sd_string_printf(&out, "  ");
        print_buffer(&out, plan, i);
    }
    return sd_string_finish(&out);
}

/* Names each operation once, in the order of their first use. */
static void summarise_loop(sd_string *out, const sd_loop *loop) {
    enum { MOST_NAMES = 6 };
    const char *names[MOST_NAMES];
    int count = 0;
    sd_string_printf(out, "loop %s", sd_shape_text(&loop->domain).s);
    for (const sd_instr *instr = loop->instrs; instr < loop->instrs + loop->count; instr++) {
        if (instr->kind != SD_INSTR_MAP && !instr->over) continue;
        const char *name = call_name(instr);
        int seen = 0;
        while (seen < count && strcmp(names[seen], name) != 0) seen++;
        if (seen < count) continue;
        sd_string_printf(out, " %s", count < MOST_NAMES ? name : "...");
        if (count == MOST_NAMES) return;
        names[count++] = name;
    }
    if (!count) sd_string_printf(out, " copy");
}

void sd_summarise_step(sd_string *out, const sd_step *step) {
    if (step->kind == SD_STEP_LOOP) {
        summarise_loop(out, &step->loop);
        return;
    }
    if (sd_step_is_collective(step)) {
        summarise_bucket(out, step);
        return;
    }
    if (step->kind == SD_STEP_ROUTINE) {
        const sd_routine_array *result = &step->routine.arrays[step->routine.operand_count];
        sd_string_printf(out, "%s %s %s", step->routine.name, surd_dtype_name(result->dtype),
                         sd_shape_text(&result->layout.shape).s);
        return;
    }
    const sd_dot *dot = &step->dot;
    sd_string_printf(out, "dot %s", surd_dtype_name(dot->dtype));
    if (sd_shape_count(&dot->batch) > 1)
        sd_string_printf(out, " batch=%" PRId64, sd_shape_count(&dot->batch));
    sd_string_printf(out, " m=%" PRId64 " n=%" PRId64 " k=%" PRId64, dot->m, dot->n, dot->k);
}
