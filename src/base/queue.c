#include "base/queue.h"

bool sd_queue_push(sd_queue *queue, sd_queued entry) {
    if (!SD_RESERVE(queue, queue->count + 1)) return false;
    size_t at = queue->count++;
    for (; at > 0 && queue->items[(at - 1) / 2].key < entry.key; at = (at - 1) / 2)
        queue->items[at] = queue->items[(at - 1) / 2];
    queue->items[at] = entry;
    return true;
}

sd_queued sd_queue_pop(sd_queue *queue) {
    sd_queued *items = queue->items, largest = items[0], last = items[--queue->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < queue->count; at = child) {
        if (child + 1 < queue->count && items[child + 1].key > items[child].key) child++;
        if (items[child].key <= last.key) break;
        items[at] = items[child];
    }
    items[at] = last;
    return largest;
}
