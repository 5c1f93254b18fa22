/* A kernel loops over rows. In each it loops over whole groups of vectors, and then takes the
 * columns that are left in one piece, since their number is known. */
#include "cpu/jit/kernel.h"

#include "cpu/jit/allocate.h"
#include "cpu/jit/body.h"

typedef struct {
    sd_target *target;
    sd_ir ir;
    sd_room room;
    size_t frame_bytes;
    bool has_accumulators, failed;
} writer;

static sd_place cell_in_frame(writer *w) {
    w->room.first_slot += (size_t)w->ir.vector_bytes;
    return (sd_place){SD_IN_FRAME, (int)w->room.first_slot - w->ir.vector_bytes, NULL};
}

/* A few accumulators get the last registers. More would cost the body more than they save. */
static void place_cells(writer *w, sd_place *places) {
    const sd_jit_request *request = w->target->request;
    int registers = w->target->machine->registers[SD_VECTOR_BANK], most_pinned = registers / 8;
    size_t cursor_bytes = (size_t)request->stream_count * sizeof((sd_jit_frame *)0)->cursors[0];
    w->room = (sd_room){registers, places, sd_align(sizeof(sd_jit_frame) + cursor_bytes)};
    w->target->call_cells = w->room.first_slot;
    for (int i = 0; i < SD_CALL_CELLS; i++) *places++ = cell_in_frame(w);
    for (int i = 0, count = 0; i < request->instr_count; i++) {
        if (request->instrs[i].kind != SD_INSTR_REDUCE) continue;
        w->has_accumulators = true;
        if (count++ < most_pinned)
            *places++ = (sd_place){SD_IN_REGISTER, --w->room.vector_registers, NULL};
        else
            *places++ = cell_in_frame(w);
    }
}

static void write_built(writer *w) {
    w->failed = w->failed || !sd_write_body(w->target, &w->ir, &w->room, &w->frame_bytes);
}

static void write_columns(writer *w, int columns) {
    sd_build_body(w->target, columns, &w->ir);
    write_built(w);
}

static void write_restart(writer *w, bool ends_leaf) {
    const sd_jit_request *request = w->target->request;
    if (!w->has_accumulators) return;
    sd_build_restart(w->target, ends_leaf, &w->ir);
    write_built(w);
    for (int i = 0; ends_leaf && i < request->instr_count; i++)
        if (request->instrs[i].kind == SD_INSTR_REDUCE)
            sd_target_advance_cursor(w->target, request->instrs[i].access, w->ir.vector_bytes);
}

static int new_label_here(const writer *w) { return sd_assembly_new_label(&w->target->assembly); }

static void write_row(writer *w) {
    sd_target *t = w->target;
    int group = SD_GROUP_VECTORS * sd_ir_lanes(&w->ir),
        leaf = SD_LEAF_VECTORS * sd_ir_lanes(&w->ir);
    int64_t columns = t->request->columns, rest = columns % group;
    sd_target_start_row(t);
    if (columns >= group) {
        int next_group = new_label_here(w), same_leaf = new_label_here(w);
        write_columns(w, group);
        sd_target_advance_column(t, group);
        if (w->has_accumulators && columns >= leaf) {
            sd_target_branch_unless_column_divides(t, leaf, same_leaf);
            write_restart(w, true);
            sd_assembly_place_label(&t->assembly, same_leaf);
        }
        if (columns >= 2 * group) sd_target_branch_if_column_below(t, columns - rest, next_group);
    }
    if (rest) write_columns(w, (int)rest);
    if (columns % leaf) write_restart(w, true);
}

bool sd_write_kernel(sd_target *target, size_t *frame_bytes) {
    const sd_jit_request *request = target->request;
    writer w = {.target = target,
                .ir = {.real_size = (int)surd_dtype_size(request->real),
                       .vector_bytes = target->machine->vector_bytes}};
    sd_place *cells = sd_calloc(SD_CALL_CELLS + (size_t)request->instr_count, sizeof *cells);
    if (!cells) return false;
    place_cells(&w, cells);
    sd_assembly_start(&target->assembly);
    sd_target_enter(target);
    write_restart(&w, false);
    int next_row = new_label_here(&w);
    write_row(&w);
    sd_target_next_row(target, next_row);
    sd_target_leave(target);
    target->assembly.current = SD_POOL;
    sd_assembly_append(&target->assembly, w.ir.pool.items, w.ir.pool.count);
    *frame_bytes = w.frame_bytes;
    sd_ir_free(&w.ir);
    sd_free(cells);
    return !w.failed && !target->assembly.failed;
}
