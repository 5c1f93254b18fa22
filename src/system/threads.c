#define _POSIX_C_SOURCE 200809L
#include "system/threads.h"

#include <sched.h>
#include <signal.h>

enum { SMALLEST_STACK = 1 << 20 };

bool sd_start_thread(sd_thread *thread, void *(*run)(void *), void *argument) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return false;
    size_t stack = 0;
    if (pthread_attr_getstacksize(&attributes, &stack) == 0 && stack < SMALLEST_STACK)
        pthread_attr_setstacksize(&attributes, SMALLEST_STACK);

    /* The thread inherits this mask. A fault that is blocked would bypass the host's handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    bool started = pthread_create(thread, &attributes, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

void sd_join_thread(sd_thread thread) { pthread_join(thread, NULL); }

void sd_yield(void) { sched_yield(); }

bool sd_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    return pthread_atfork(before, in_parent, in_child) == 0;
}
