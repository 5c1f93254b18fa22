#include "cpu/cache.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { USUAL_BYTES = 16 << 20, MOST_CACHES = 8 };

static size_t largest;

/* Not sysconf, which on AMD adds up the caches of all the dies. */
static void measure(void) {
    for (int index = 0; index < MOST_CACHES; index++) {
        char path[64], size[32];
        (void)snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu0/cache/index%d/size", index);
        FILE *file = fopen(path, "r");
        if (!file) break;
        size_t bytes = fgets(size, sizeof size, file) ? strtoul(size, NULL, 10) << 10 : 0;
        if (bytes > largest) largest = bytes;
        (void)fclose(file);
    }
    if (!largest) largest = USUAL_BYTES;
}

size_t sd_last_level_cache_bytes(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, measure);
    return largest;
}
