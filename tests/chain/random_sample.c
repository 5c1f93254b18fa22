/* Random programs that are large enough to be sliced. Their views mix up the slices in the ways
 * that must break a chain. Variable h0 is the first of a line of tensors of rank 4. */
#include "chain/sample.h"
#include "property/random.h"

#include <stdio.h>

enum { MOST_LAYERS = 6, MOST_ELEMENTS = 150000 };

typedef struct {
    dice dice;
    sample sample;
    int operand_count, layer;
    sd_shape shapes[MOST_LAYERS + 1];
    char *end;
    size_t left;
} writer;

__attribute__((format(printf, 2, 3))) static void put(writer *w, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(w->end, w->left, format, arguments);
    va_end(arguments);
    assert_in_range(length, 0, w->left - 1);
    w->end += length;
    w->left -= (size_t)length;
}

static const char *add_operand(writer *w, sd_shape shape) {
    static const int roles[] = {INPUT, INPUT, INPUT, STATE, STATE, COLUMN_MAJOR};
    operand *o = &w->sample.operands[w->operand_count];
    *o = (operand){{'p', (char)('a' + w->operand_count++)}, shape, ONE_OF(&w->dice, roles)};
    return o->name;
}

static int64_t random_width(writer *w) {
    static const int widths[] = {1, 3, 8, 12, 17, 24, 48};
    return ONE_OF(&w->dice, widths);
}

static sd_shape partly_broadcast(writer *w, sd_shape shape, int axes) {
    for (int i = 0; i < axes; i++)
        if (chance(&w->dice, 60)) shape.dims[i] = 1;
    return shape;
}

static void multiply_by_weights(writer *w, sd_shape *shape) {
    sd_shape weights = partly_broadcast(w, *shape, 2);
    bool transposed = chance(&w->dice, 50);
    weights.dims[2 + transposed] = shape->dims[3];
    weights.dims[3 - transposed] = shape->dims[3] = random_width(w);
    put(w, "matmul(h%d, %s, trans_b=%s) / 4", w->layer, add_operand(w, weights),
        transposed ? "True" : "False");
}

static int earlier_alike(writer *w) {
    int other = below(&w->dice, w->layer + 1);
    return sd_shape_equal(&w->shapes[other], &w->shapes[w->layer]) ? other : w->layer;
}

static void attend(writer *w, const sd_shape *shape) {
    int h = w->layer, other = earlier_alike(w);
    if (sd_shape_count(shape) / shape->dims[3] * shape->dims[2] <= 2 * (int64_t)MOST_ELEMENTS)
        put(w, "softmax(matmul(h%d, h%d, trans_b=True)) @ h%d", h, other, other);
    else
        put(w, "h%d @ tanh(matmul(h%d, h%d, trans_a=True) / 64)", h, h, other);
}

static void add_layer(writer *w) {
    static const char *const views[] = {
        "", "", "[::-1]", "[:, ::-1]", "[:, :, ::-1]", "[:1]", "[:, :, :1]", "[..., ::-1]"};
    sd_shape shape = w->shapes[w->layer];
    int h = w->layer, axis = below(&w->dice, 4), other = earlier_alike(w);
    put(w, "h%d = ", h + 1);
    switch (below(&w->dice, 10)) {
    case 0: attend(w, &shape); break;
    case 1: put(w, "softmax(h%d, %d)", h, axis); break;
    case 2: put(w, "h%d * h%d%s", h, other, ONE_OF(&w->dice, views)); break;
    case 3:
        put(w, "transpose(h%d, (1, 0, 2, 3))", h);
        shape.dims[0] = w->shapes[h].dims[1], shape.dims[1] = w->shapes[h].dims[0];
        break;
    case 4:
    case 5: put(w, "tanh(h%d + %s)", h, add_operand(w, partly_broadcast(w, shape, 4))); break;
    default: multiply_by_weights(w, &shape);
    }
    put(w, "\n");
    w->shapes[++w->layer] = shape;
}

static sd_shape random_start(writer *w) {
    static const int batches[] = {1, 1, 2, 3, 4, 7, 40}, rows[] = {1, 5, 48, 97, 192, 1009, 2400};
    for (;;) {
        sd_shape shape = {4, {ONE_OF(&w->dice, batches)}};
        shape.dims[1] = ONE_OF(&w->dice, batches);
        shape.dims[2] = ONE_OF(&w->dice, rows);
        int64_t count = sd_shape_count_over(&shape, sd_first_axes(3));
        shape.dims[3] = random_width(w);
        if (count > 600 && count * 40 <= MOST_ELEMENTS) return shape;
    }
}

/* Returns a summary of one layer, the last layer, and at times gradients. */
static void finish(writer *w) {
    static const char *const summaries[][2] = {
        {"sum(", ")"}, {"max(", ", (0, 1, 2))"}, {"sum(", ", (1, 2))"}, {"min(", ", 2)"},
        {"", ".T"},    {"", "[:, :, ::2]"}};
    const char *const *summary = ONE_OF(&w->dice, summaries);
    put(w, "s = %sh%d%s\n", summary[0], between(&w->dice, 1, w->layer), summary[1]);
    put(w, "y = h%d * 2\nloss = sum(sin(y))\n", w->layer);
    const operand *operands = w->sample.operands;
    int trained = chance(&w->dice, 70) ? w->operand_count : 0;
    for (int i = 0; i < trained; i++)
        put(w, "d%s%s", operands[i].name, i + 1 < trained ? ", " : ", = grad(loss, [");
    for (int i = 0; i < trained; i++)
        put(w, "%s%s", operands[i].name, i + 1 < trained ? ", " : "])\n");
    for (int i = 0; i < trained; i++)
        put(w, "new_%s = %s - tanh(d%s) / 8\n", operands[i].name, operands[i].name,
            operands[i].name);
    put(w, "return s, y");
    for (int i = 0; i < trained; i++)
        put(w, ", %s%s", operands[i].role == STATE ? "new_" : "d", operands[i].name);
}

sample random_sample(uint64_t seed, char *source, size_t capacity) {
    writer w = {dice_for(seed, 0), {.source = source, .dtype = SURD_F64}, .left = capacity};
    w.end = source;
    w.shapes[0] = random_start(&w);
    put(&w, "h0 = %s\n", add_operand(&w, w.shapes[0]));
    for (int layers = between(&w.dice, 2, MOST_LAYERS); layers > 0; layers--) add_layer(&w);
    finish(&w);
    return w.sample;
}
