#include "buffer.h"

#include "report.h"
#include "support/test.h"

#include <stdlib.h>
#include <string.h>

/* A huge number in every float dtype, so that it shows in any sum. */
enum { GUARD = 0x7b };

/* Returns the number of elements that the layout spans. */
static int64_t choose_layout(view *v, dice *d, unsigned repeated_axes) {
    bool plain = chance(d, 45), permuted = !plain && chance(d, 40);
    int order[SURD_MAX_RANK] = {0}, gaps = plain ? 0 : below(d, 3);
    permutation(d, v->shape.rank, order);
    /* A few elements before the first leave it off every vector boundary. */
    v->start = chance(d, 25) ? between(d, 1, 3) : 0;
    int64_t stride = 1, span = v->start + 1;
    for (int i = v->shape.rank - 1; i >= 0; i--) {
        int axis = permuted ? order[i] : i;
        int64_t size = v->shape.dims[axis];
        if (has_axis(repeated_axes, axis)) continue;
        if (gaps > 0 && chance(d, 50)) {
            stride += chance(d, 50) ? stride : between(d, 1, 3);
            gaps--;
        }
        v->strides[axis] = stride;
        if (size <= 1) {
            if (!plain) v->strides[axis] = between(d, -1000, 1000); /* it must not matter */
            continue;
        }
        if (!plain && chance(d, 25)) {
            v->strides[axis] = -stride;
            v->start += (size - 1) * stride;
        }
        span += (size - 1) * stride;
        stride *= size;
    }
    if (shape_count(&v->shape) > 0) return span;
    v->start = 0;
    return 0;
}

static unsigned char *place(buffer *b, dice *d, surd_device *device) {
    if (chance(d, 85) && strcmp(surd_device_name(device), "cpu") == 0) {
        b->host = allocate((int64_t)b->bytes, 1);
        return memcpy(b->host, b->written, b->bytes);
    }
    int64_t count = (int64_t)b->bytes / facts[b->dtype].bytes;
    b->backing = surd_tensor_new(device, b->dtype, 1, &count);
    if (surd_tensor_write(b->backing, b->written, b->bytes) != SURD_OK) return NULL;
    return surd_tensor_data(b->backing);
}

bool buffer_new(buffer *b, dice *d, const array *x, unsigned repeated_axes) {
    *b = (buffer){.dtype = x->dtype, .layout = {.shape = x->shape}};
    int size = facts[x->dtype].bytes;
    b->bytes = (size_t)(choose_layout(&b->layout, d, repeated_axes) * size);
    b->written = memset(allocate((int64_t)b->bytes, 1), GUARD, b->bytes);
    walk w = {.over = b->layout};
    for (int64_t i = 0; x->items && i < x->count; i++)
        store(x->dtype, b->written + step(&w) * size, x->items[i]);

    surd_device *device = test_device();
    unsigned char *memory = place(b, d, device);
    if (memory) memory += b->layout.start * size;
    b->tensor =
        surd_tensor_wrap(device, memory, x->dtype, x->shape.rank, x->shape.dims, b->layout.strides);
    return b->tensor || complain("%s", surd_last_error());
}

/* Copies the memory as it is now. */
static bool snapshot(const buffer *b, unsigned char *copy) {
    if (b->backing) return succeeded(surd_tensor_read(b->backing, copy, b->bytes));
    memcpy(copy, b->host, b->bytes);
    return true;
}

bool buffer_read(const buffer *b, array *x) {
    unsigned char *now = allocate((int64_t)b->bytes, 1);
    bool ok = snapshot(b, now);
    int size = facts[b->dtype].bytes;
    *x = array_new(b->dtype, &b->layout.shape);
    walk w = {.over = b->layout};
    for (int64_t i = 0; ok && i < x->count; i++) {
        int64_t offset = step(&w) * size;
        x->items[i] = load(b->dtype, now + offset);
        memcpy(now + offset, b->written + offset, (size_t)size);
    }
    ok = ok && memcmp(now, b->written, b->bytes) == 0;
    free(now);
    return ok;
}

bool buffer_is_untouched(const buffer *b) {
    unsigned char *now = allocate((int64_t)b->bytes, 1);
    bool untouched = snapshot(b, now) && memcmp(now, b->written, b->bytes) == 0;
    free(now);
    return untouched;
}

void buffer_free(buffer *b) {
    surd_tensor_free(b->tensor);
    surd_tensor_free(b->backing);
    free(b->host);
    free(b->written);
}
