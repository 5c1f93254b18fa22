/* A priority queue, which gives the largest key first. */
#ifndef SD_BASE_QUEUE_H
#define SD_BASE_QUEUE_H

#include "base/memory.h"

typedef struct {
    uint64_t key;
    size_t item;
} sd_queued;

/* Starts as {0}; its items are for sd_free. With SD_RESERVE, pushes need not allocate. */
typedef SD_ARRAY(sd_queued) sd_queue;

bool sd_queue_push(sd_queue *queue, sd_queued entry);
/* The queue must not be empty. */
sd_queued sd_queue_pop(sd_queue *queue);

#endif
