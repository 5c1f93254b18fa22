/* Threads and locks. */
#ifndef SD_SYSTEM_THREADS_H
#define SD_SYSTEM_THREADS_H

#include <pthread.h>
#include <stdbool.h>

typedef pthread_t sd_thread;

/* Starts a thread that receives no asynchronous signals. */
bool sd_start_thread(sd_thread *thread, void *(*run)(void *), void *argument);
void sd_join_thread(sd_thread thread);
void sd_yield(void);
/* Has these called around every later fork. Any may be NULL. */
bool sd_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

/* Each of these starts as its initialiser, and needs no clean-up. */
typedef pthread_once_t sd_once;
typedef pthread_mutex_t sd_mutex;
typedef pthread_cond_t sd_condition;
#define SD_ONCE_INIT PTHREAD_ONCE_INIT
#define SD_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
#define SD_CONDITION_INIT PTHREAD_COND_INITIALIZER

static inline void sd_call_once(sd_once *once, void (*run)(void)) { pthread_once(once, run); }
static inline void sd_lock(sd_mutex *mutex) { pthread_mutex_lock(mutex); }
static inline void sd_unlock(sd_mutex *mutex) { pthread_mutex_unlock(mutex); }

/* Lets go of the mutex meanwhile. It may return without having been woken. */
static inline void sd_await(sd_condition *condition, sd_mutex *mutex) {
    pthread_cond_wait(condition, mutex);
}

static inline void sd_wake_one(sd_condition *condition) { pthread_cond_signal(condition); }

#endif
