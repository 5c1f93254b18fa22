#include "text/machine.h"

#include "internal.h"
#include "text/custom.h"

#include <string.h>

typedef struct {
    sd_function *function;
    sd_script *script; /* the caller's */
    size_t next, shadowed;
    sd_custom_call *within; /* if the function is a stage of that */
} frame;

/* A local binding of a caller, hidden by one of the same name. */
typedef struct {
    sd_symbol *symbol;
    sd_object local;
    size_t depth;
} shadow;

typedef struct {
    sd_evaluator *evaluator;
    sd_script *script;
    size_t next;
    SD_ARRAY(sd_object) stack;
    SD_ARRAY(frame) frames;
    SD_ARRAY(shadow) shadowed;
} machine;

static surd_status push(machine *m, sd_object object) {
    return SD_PUSH(&m->stack, object) ? SURD_OK : SURD_E_MEMORY;
}

/* The top `count` objects, which stay readable until the next push. */
static const sd_object *pop(machine *m, size_t count) {
    m->stack.count -= count;
    return m->stack.items + m->stack.count;
}

static sd_object *top(machine *m) { return &m->stack.items[m->stack.count - 1]; }

static surd_status leave_out(machine *m, const sd_instruction *load) {
    sd_symbol *symbol = load->as.symbol;
    if (!m->evaluator->partial) return sd_fail_unknown_name(m->evaluator->scope, symbol->name);
    sd_missing missing = {m->script, symbol->name, load->place};
    const sd_missing *kept = sd_arena_copy(m->evaluator->arena, &missing, 1, sizeof missing);
    if (!kept) return SURD_E_MEMORY;
    symbol->outer = sd_missing_object(kept);
    return SURD_OK;
}

static sd_object binding(machine *m, sd_symbol *symbol) {
    if (m->frames.count && symbol->local_depth == m->frames.count) return symbol->local;
    if (symbol->global.kind) return symbol->global;
    if (!symbol->outer.kind) symbol->outer = sd_outer_name(m->evaluator, m->script, symbol->name);
    return symbol->outer;
}

static surd_status load(machine *m, const sd_instruction *instruction) {
    sd_symbol *symbol = instruction->as.symbol;
    sd_object object = binding(m, symbol);
    if (!object.kind) {
        SD_TRY(leave_out(m, instruction));
        object = symbol->outer;
    }
    if (object.kind == SD_OBJECT_TENSOR && !object.as.tensor) return sd_failure();
    object.name = symbol->name;
    return push(m, object);
}

/* A variable that cannot be called does not hide a function, so `var = var(x)` works twice. */
static surd_status load_callee(machine *m, sd_symbol *symbol) {
    sd_object object = binding(m, symbol);
    if (!sd_object_is_callable(&object)) {
        sd_object builtin = sd_builtin_name(symbol->name);
        if (sd_object_is_callable(&builtin)) object = builtin;
    }
    if (!object.kind) return sd_fail_unknown_function(m->evaluator->scope, symbol->name);
    object.name = symbol->name;
    return push(m, object);
}

static surd_status store(machine *m, sd_symbol *symbol, sd_object object) {
    size_t depth = m->frames.count;
    if (depth == 0) {
        symbol->global = object;
        return SURD_OK;
    }
    if (symbol->local_depth != depth &&
        !SD_PUSH(&m->shadowed, (shadow){symbol, symbol->local, symbol->local_depth}))
        return SURD_E_MEMORY;
    symbol->local = object;
    symbol->local_depth = depth;
    return SURD_OK;
}

static surd_status assign(machine *m, sd_symbol *symbol) {
    const sd_object *object = pop(m, 1);
    bool fresh = object->kind == SD_OBJECT_TENSOR && !object->name;
    if (fresh) SD_TRY(sd_spend_on_text(m->evaluator, symbol->name));
    if (fresh && !surd_label(object->as.tensor, symbol->name)) return sd_failure();
    return store(m, symbol, *object);
}

static surd_status unpack(machine *m, size_t count) {
    sd_object whole = *pop(m, 1);
    if (whole.kind == SD_OBJECT_MISSING) {
        for (size_t i = 0; i < count; i++) SD_TRY(push(m, whole));
        return SURD_OK;
    }
    const sd_sequence *parts;
    SD_TRY(sd_items_of(m->evaluator, &whole, &parts));
    if (parts->count != count)
        return sd_fail(SURD_E_ARGUMENT, "cannot unpack %s of length %zu into %zu names",
                       sd_object_kind_name(&whole), parts->count, count);
    for (size_t i = 0; i < count; i++) SD_TRY(push(m, parts->items[i]));
    return SURD_OK;
}

/* The callee and `count` arguments are on the stack. */
static surd_status enter(machine *m, sd_function *function, size_t count,
                         const sd_call_site *site) {
    if (function->running)
        return sd_fail(SURD_E_LIMIT, "%.64s: a function cannot call itself; use 'for'",
                       function->name);
    SD_TRY(sd_spend_steps(m->evaluator, function->count * (1 + site->count)));
    if (!SD_RESERVE(&m->stack, m->stack.count + function->count)) return SURD_E_MEMORY;
    sd_object *bound = m->stack.items + m->stack.count;
    memset(bound, 0, function->count * sizeof *bound);
    sd_arguments arguments = {pop(m, count + 1) + 1, count, site->names, site->count};
    SD_TRY(sd_bind_arguments(function->name, function->parameter_names, function->count,
                             function->required, &arguments, bound));
    if (!SD_PUSH(&m->evaluator->nesting, (sd_nesting){.function = function->name}) ||
        !SD_PUSH(&m->frames, (frame){function, m->script, m->next, m->shadowed.count, NULL}))
        return SURD_E_MEMORY;
    function->running = true;
    for (size_t i = 0; i < function->count; i++)
        SD_TRY(store(m, function->parameters[i], bound[i].kind ? bound[i] : function->defaults[i]));
    m->script = function->script;
    m->next = function->entry;
    return SURD_OK;
}

static void leave(machine *m) {
    frame caller = m->frames.items[--m->frames.count];
    while (m->shadowed.count > caller.shadowed) {
        shadow hidden = m->shadowed.items[--m->shadowed.count];
        hidden.symbol->local = hidden.local;
        hidden.symbol->local_depth = hidden.depth;
    }
    m->evaluator->nesting.count--;
    caller.function->running = false;
    m->script = caller.script;
    m->next = caller.next;
}

static surd_status enter_stage(machine *m, sd_custom_call *call) {
    static const sd_call_site no_keywords = {0};
    const sd_object *callee = call->has_result ? &call->custom->backward : &call->custom->forward;
    size_t count = call->count + (call->has_result ? 2 : 0);
    SD_TRY(push(m, *callee));
    for (size_t i = 0; i < count; i++) SD_TRY(push(m, call->args[i]));
    SD_TRY(enter(m, callee->as.function, count, &no_keywords));
    m->frames.items[m->frames.count - 1].within = call;
    return SURD_OK;
}

static surd_status call_custom(machine *m, const sd_instruction *instruction) {
    const sd_call_site *site = instruction->as.site;
    const sd_object *callee = pop(m, instruction->count + 1);
    sd_arguments arguments = {callee + 1, instruction->count, site->names, site->count};
    sd_custom_call *call;
    surd_internal_set_line(m->evaluator->graph, (int)instruction->place.line);
    SD_TRY(sd_custom_start(m->evaluator, callee->as.custom, &arguments, &call));
    if (call->custom->forward.kind == SD_OBJECT_FUNCTION) return enter_stage(m, call);
    sd_object result;
    SD_TRY(sd_eval_call(m->evaluator, &call->custom->forward,
                        &(sd_arguments){.items = call->args, .count = call->count}, &result));
    SD_TRY(sd_custom_advance(m->evaluator, call, &result));
    return result.kind ? push(m, result) : enter_stage(m, call);
}

static surd_status finish_call(machine *m) {
    sd_custom_call *call = m->frames.items[m->frames.count - 1].within;
    top(m)->name = NULL;
    if (call) SD_TRY(sd_custom_advance(m->evaluator, call, top(m)));
    leave(m);
    if (!call || top(m)->kind) return SURD_OK;
    pop(m, 1);
    return enter_stage(m, call);
}

static surd_status define(machine *m, const sd_instruction *instruction) {
    sd_function *function = instruction->as.function;
    for (size_t i = function->count; i > function->required; i--)
        function->defaults[i - 1] = *pop(m, 1);
    m->next = instruction->count;
    return push(m, (sd_object){.kind = SD_OBJECT_FUNCTION, .as.function = function});
}

static size_t *loops(const machine *m) {
    return &m->evaluator->nesting.items[m->frames.count].loops;
}

static surd_status start_loop(machine *m) {
    ++*loops(m);
    if (top(m)->kind != SD_OBJECT_MISSING) {
        const sd_sequence *items;
        SD_TRY(sd_items_of(m->evaluator, top(m), &items));
        *top(m) = (sd_object){.kind = SD_OBJECT_TUPLE, .as.sequence = items};
    }
    return push(m, sd_int_object(0));
}

static surd_status continue_loop(machine *m, size_t end) {
    sd_object *position = top(m), over = position[-1];
    if (over.kind == SD_OBJECT_MISSING) {
        /* How often the loop would run is unknown, and so is everything that it assigns. */
        SD_TRY(sd_spend_steps(m->evaluator, end - m->next));
        for (size_t i = m->next; i < end; i++)
            if (m->script->code.items[i].action == SD_DO_STORE)
                SD_TRY(store(m, m->script->code.items[i].as.symbol, over));
    } else if ((size_t)position->as.integer < over.as.sequence->count) {
        size_t index = (size_t)position->as.integer++;
        return push(m, over.as.sequence->items[index]);
    }
    pop(m, 2);
    --*loops(m);
    m->next = end;
    return SURD_OK;
}

static surd_status gather(machine *m, sd_object_kind kind, size_t count, sd_object *result) {
    return sd_sequence_of(m->evaluator, kind, pop(m, count), count, result);
}

/* The instructions that replace their operands by one result. */
static surd_status compute(machine *m, const sd_instruction *instruction, sd_object *result) {
    sd_evaluator *evaluator = m->evaluator;
    const sd_object *operands;
    size_t count = instruction->count;
    switch (instruction->action) {
    case SD_DO_TUPLE: return gather(m, SD_OBJECT_TUPLE, count, result);
    case SD_DO_LIST: return gather(m, SD_OBJECT_LIST, count, result);
    case SD_DO_SLICE: return gather(m, SD_OBJECT_SLICE, count, result);
    case SD_DO_UNARY: return sd_eval_unary(evaluator, instruction->as.op, pop(m, 1), result);
    case SD_DO_ATTRIBUTE:
        return sd_eval_attribute(evaluator, pop(m, 1), instruction->as.symbol->name, result);
    case SD_DO_BINARY:
        operands = pop(m, 2);
        return sd_eval_binary(evaluator, instruction->as.op, operands[0], operands[1], result);
    case SD_DO_INDEX:
        operands = pop(m, 2);
        return sd_eval_index(evaluator, &operands[0], &operands[1], result);
    default: break;
    }
    const sd_call_site *site = instruction->as.site;
    operands = pop(m, count + 1);
    for (size_t i = 1; i <= count; i++)
        if (operands[i].kind == SD_OBJECT_TEXT)
            SD_TRY(sd_spend_on_text(evaluator, operands[i].as.text));
    if (site->method)
        return sd_eval_call_method(evaluator, site->method,
                                   &(sd_arguments){operands, count + 1, site->names, site->count},
                                   result);
    return sd_eval_call(evaluator, operands,
                        &(sd_arguments){operands + 1, count, site->names, site->count}, result);
}

static surd_status build(machine *m, const sd_instruction *instruction) {
    sd_object result;
    surd_internal_set_line(m->evaluator->graph, (int)instruction->place.line);
    SD_TRY(compute(m, instruction, &result));
    result.name = NULL;
    return push(m, result);
}

static surd_status execute(machine *m, const sd_instruction *instruction) {
    SD_TRY(sd_spend_steps(m->evaluator, 1));
    switch (instruction->action) {
    case SD_DO_LITERAL: return push(m, *instruction->as.literal);
    case SD_DO_LOAD: return load(m, instruction);
    case SD_DO_LOAD_CALLEE: return load_callee(m, instruction->as.symbol);
    case SD_DO_STORE: return assign(m, instruction->as.symbol);
    case SD_DO_COPY: return push(m, *top(m));
    case SD_DO_DROP: pop(m, 1); return SURD_OK;
    case SD_DO_UNPACK: return unpack(m, instruction->count);
    case SD_DO_DEFINE: return define(m, instruction);
    case SD_DO_LOOP: return start_loop(m);
    case SD_DO_NEXT: return continue_loop(m, instruction->count);
    case SD_DO_JUMP: m->next = instruction->count; return SURD_OK;
    case SD_DO_FINISH: return sd_record_returned(m->script, pop(m, 1), instruction->count);
    case SD_DO_RETURN: return finish_call(m);
    case SD_DO_CALL: {
        const sd_object *callee = top(m) - instruction->count;
        if (callee->kind == SD_OBJECT_CUSTOM) return call_custom(m, instruction);
        if (callee->kind != SD_OBJECT_FUNCTION) return build(m, instruction);
        return enter(m, callee->as.function, instruction->count, instruction->as.site);
    }
    default: return build(m, instruction);
    }
}

static void locate(const machine *m, const sd_script *script, const sd_instruction *instruction) {
    if (m->frames.count) {
        const frame *call = &m->frames.items[m->frames.count - 1];
        surd_internal_set_error(sd_failure(), "%s (in %.64s, called from line %u)",
                                surd_last_error(), call->function->name,
                                (unsigned)call->script->code.items[call->next - 1].place.line);
    }
    sd_source_locate(&script->source, instruction->place);
}

surd_status sd_run_script(sd_evaluator *evaluator, sd_script *script) {
    machine m = {.evaluator = evaluator, .script = script};
    bool has_room =
        SD_RESERVE(&m.stack, 1) && SD_PUSH(&evaluator->nesting, (sd_nesting){.path = ""});
    surd_status status = has_room ? SURD_OK : SURD_E_MEMORY;
    surd_internal_limit_nodes(evaluator->graph, SD_MOST_READ_NODES);
    while (status == SURD_OK && m.next < m.script->code.count) {
        const sd_script *running = m.script;
        const sd_instruction *instruction = &running->code.items[m.next++];
        evaluator->running = running;
        evaluator->next = m.next;
        status = execute(&m, instruction);
        if (status != SURD_OK) locate(&m, running, instruction);
    }
    surd_internal_set_line(evaluator->graph, 0);
    surd_internal_limit_nodes(evaluator->graph, 0);
    while (m.frames.count) leave(&m);
    sd_free(evaluator->nesting.items);
    sd_free(m.stack.items);
    sd_free(m.frames.items);
    sd_free(m.shadowed.items);
    return status;
}
