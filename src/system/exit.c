#define _DEFAULT_SOURCE
#include "system/exit.h"

#include <stdlib.h>
#include <unistd.h>

static void (*finisher)(void);
static pid_t asker;

static void finish_unless_forked(void) {
    if (getpid() == asker) finisher();
}

#ifdef __GLIBC__
static void finish_on_success(int status, void *unused) {
    (void)unused;
    if (status == 0) finish_unless_forked();
}
#endif

bool sd_on_success(void (*finish)(void)) {
    finisher = finish;
    asker = getpid();
#ifdef __GLIBC__
    return on_exit(finish_on_success, NULL) == 0;
#else
    return atexit(finish_unless_forked) == 0;
#endif
}
