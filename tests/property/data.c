#include "data.h"

#include "random.h"

static number special_number(dice *d, surd_dtype t) {
    if (!is_float(t)) {
        uint64_t edges[] = {0, 1, UINT64_MAX, lowest(t).bits, highest(t).bits, highest(t).bits - 1};
        return whole(wrap_to(t, ONE_OF(d, edges)));
    }
    double finest = spacing(t, 0);
    double sizes[] = {0, 0, 1, INFINITY, NAN, finest, finest * 100, facts[t].largest, 100, 0x1p-14};
    double size = ONE_OF(d, sizes);
    return exactly(chance(d, 50) ? size : -size);
}

static number random_number(dice *d, surd_dtype t, data_style style, int64_t count) {
    if (t == SURD_BOOL) return whole(chance(d, 50));
    /* Few enough in a large array that some of its sums stay finite. */
    if (style == WITH_SPECIALS && below(d, 4 + (int)(count / 16)) == 0) return special_number(d, t);
    if (style == ANY_BITS) {
        if (t == SURD_F64 || !is_float(t)) return whole(wrap_to(t, random_bits(d)));
        int exponent = between(d, facts[t].finest, ilogb(facts[t].largest));
        return exactly(round_to(t, ldexp(uniform(d, -2, 2), exponent)));
    }
    if (is_float(t) && style != SMALL_WHOLE)
        return exactly(round_to(t, style == POSITIVE ? uniform(d, 0.3, 2.5) : uniform(d, -2, 2)));
    int limit = style == SMALL_WHOLE ? 4 : 100;
    bool positive = style == POSITIVE || facts[t].kind == 'u';
    int64_t value = between(d, positive ? style == POSITIVE : -limit, limit);
    return convert(t, SURD_I64, whole((uint64_t)value));
}

array leaf_values(const program *p, int i, int binding) {
    const node *n = &p->nodes[i];
    dice d = dice_for(p->seed, (uint64_t)(i * BINDINGS + (n->op == OP_CONSTANT ? 0 : binding)) + 1);
    shape full = form_at(&n->form, binding), stored = full;
    for (int axis = 0; axis < full.rank; axis++)
        if (has_axis(n->repeated_axes, axis)) stored.dims[axis] = 1;
    array x = array_new(n->dtype, &stored);
    for (int64_t k = 0; k < x.count; k++)
        x.items[k] = random_number(&d, x.dtype, n->style, x.count);
    if (!n->repeated_axes) return x;
    view repeating = broadcast_view(&stored, &full);
    array result = array_gather(&x, &repeating, x.dtype);
    array_free(&x);
    return result;
}
