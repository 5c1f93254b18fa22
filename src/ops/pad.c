/* NumPy's pad. A constant surrounds one piece; the other modes take elements, axis by axis. */
#include "ops/indexing.h"

typedef struct {
    sd_dim before[SURD_MAX_RANK], after[SURD_MAX_RANK];
} widths;

static surd_value *surround(surd_value *x, const widths *w, surd_value *fill) {
    sd_dims *dims = &sd_graph(x)->dims;
    sd_window window = {.shape = *x->shape};
    for (int i = 0; i < sd_rank(x); i++) {
        sd_dim added = sd_dim_add(dims, w->before[i], w->after[i]);
        window.shape.dims[i] = sd_dim_add(dims, x->shape->dims[i], added);
        window.start[i] = w->before[i];
        window.step[i] = 1;
    }
    return sd_assemble(sd_piece(x, &window), fill);
}

/* Where positions outside an axis of that extent lead. */
static surd_value *folded_in(surd_value *at, surd_value *extent, surd_pad_mode mode) {
    surd_value *last = surd_sub(extent, sd_like(at, 1));
    if (mode == SURD_PAD_EDGE) return surd_maximum(surd_minimum(at, last), sd_like(at, 0));
    if (mode == SURD_PAD_WRAP) return surd_mod(at, extent);
    surd_value *half = mode == SURD_PAD_REFLECT ? last : extent;
    surd_value *phase = surd_mod(at, surd_add(half, half));
    return surd_minimum(phase, surd_sub(surd_add(half, last), phase));
}

/* One take gives both margins. */
static surd_value *extend(surd_value *x, int axis, sd_dim before, sd_dim after,
                          surd_pad_mode mode) {
    surd_graph *graph = sd_graph(x);
    surd_value *extent = sd_size_of(graph, x->shape->dims[axis]);
    surd_value *at = surd_sub(sd_positions(graph, 1, 0, sd_dim_add(&graph->dims, before, after)),
                              sd_size_of(graph, before));
    at = surd_where(surd_less(at, sd_like(at, 0)), at, surd_add(at, extent));
    surd_value *margins = sd_take(x, folded_in(at, extent, mode), axis);
    sd_index_item first = {.kind = SD_INDEX_RANGE, .parts = {0, before}, .given = {true, true}};
    sd_index_item second = {.kind = SD_INDEX_RANGE, .parts = {before}, .given = {true}};
    surd_value *parts[] = {sd_slice_axes(margins, sd_axis(axis), &first), x,
                           sd_slice_axes(margins, sd_axis(axis), &second)};
    return surd_concat(SD_COUNT(parts), parts, axis);
}

/* x, once the widths are known not to be negative. The window's shape and starts hold them. param:
 * whether the mode needs elements to repeat. */
static surd_status infer_widths(const sd_node *node, sd_type *type) {
    const surd_value *x = node->in[0];
    for (int i = 0; i < sd_rank(x); i++) {
        const sd_dim ends[] = {node->attrs.window->start[i], node->attrs.window->shape.dims[i]};
        for (size_t end = 0; end < SD_COUNT(ends); end++) {
            if (!sd_dim_is_known(ends[end]) || ends[end] == 0) continue;
            if (ends[end] < 0 || (node->attrs.param[0] && x->shape->dims[i] == 0))
                return sd_fail(SURD_E_SHAPE, "pad: cannot extend axis %d of the shape %s by %s", i,
                               sd_value_text(x).s, sd_dim_text(&node->graph->dims, ends[end]).s);
        }
    }
    return sd_infer_same(node, type);
}

static const sd_op paddable = {.info = {.name = "paddable"},
                               .infer = infer_widths,
                               .vjp = sd_identity_vjp,
                               .lower = sd_lower_to_operand};

static surd_value *pad_by(surd_value *x, const widths *w, surd_pad_mode mode, surd_value *fill) {
    sd_window both = {.shape.rank = sd_rank(x)};
    for (int i = 0; i < sd_rank(x); i++)
        both.start[i] = w->before[i], both.shape.dims[i] = w->after[i];
    x = sd_emit_on(&paddable, 1, &x,
                   &(sd_attrs){.param = {mode != SURD_PAD_CONSTANT}, .window = &both});
    if (x && mode == SURD_PAD_CONSTANT) {
        if (fill && !sd_graph_of("pad", 2, (surd_value *[]){x, fill})) return NULL;
        if (fill && sd_rank(fill) > 0)
            return sd_graph_fail(sd_graph(x), SURD_E_SHAPE,
                                 "pad: the constant has the shape %s, but must be a scalar",
                                 sd_value_text(fill).s);
        return surround(x, w, sd_narrow(sd_widen(fill, x->dtype), x->dtype));
    }
    for (int i = 0; x && i < sd_rank(x); i++)
        if (w->before[i] || w->after[i]) x = extend(x, i, w->before[i], w->after[i], mode);
    return x;
}

surd_value *surd_pad(surd_value *x, const int64_t *before, const int64_t *after, surd_pad_mode mode,
                     surd_value *constant) {
    if (!x) return NULL;
    if ((unsigned)mode > SURD_PAD_WRAP)
        return sd_graph_fail(sd_graph(x), SURD_E_ARGUMENT, "pad: %d is not a mode", (int)mode);
    widths w = {0};
    for (int i = 0; i < sd_rank(x); i++) {
        if (before) w.before[i] = sd_dim_clamp(before[i]);
        if (after) w.after[i] = sd_dim_clamp(after[i]);
    }
    return pad_by(x, &w, mode, constant);
}

/* Item `index` of `count`, where a list of one, or what is no list, stands for them all. */
static const surd_arg *width_item(const sd_call *call, const surd_arg *arg, int index, int count) {
    if (arg->kind != SURD_ARG_LIST) return arg;
    size_t given = arg->as.list.count;
    if (given == 1 || given == (size_t)count) return &arg->as.list.items[given == 1 ? 0 : index];
    sd_graph_fail(
        call->graph, SURD_E_SHAPE,
        "pad: 'pad_width' must be a width, a pair, or a pair for each axis of the shape %s",
        sd_value_text(sd_arg_tensor(call, 0)).s);
    return arg;
}

static surd_value *build_pad(const sd_call *call) {
    static const char *const modes[] = {"constant", "edge", "reflect", "symmetric", "wrap", NULL};
    surd_value *x = sd_arg_tensor(call, 0);
    if (!x) return NULL;
    const surd_arg *all = &call->args[1];
    bool is_by_axis = all->kind == SURD_ARG_LIST && all->as.list.count &&
                      all->as.list.items[0].kind == SURD_ARG_LIST;
    widths w = {0};
    for (int i = 0; i < sd_rank(x) && call->graph->status == SURD_OK; i++) {
        const surd_arg *pair = is_by_axis ? width_item(call, all, i, sd_rank(x)) : all;
        w.before[i] = sd_arg_dim(call, 1, width_item(call, pair, 0, 2));
        w.after[i] = sd_arg_dim(call, 1, width_item(call, pair, 1, 2));
    }
    surd_pad_mode mode = (surd_pad_mode)sd_arg_word(call, 2, modes);
    return pad_by(x, &w, mode, sd_arg_tensor(call, 3));
}

static const sd_op pad = {.info = {"pad", "x, pad_width, mode=\"constant\", constant_values=0",
                                   "x, extended at both ends of its axes.", 1},
                          .build = build_pad};

const sd_op *const sd_pad_ops[] = {&pad, NULL};
