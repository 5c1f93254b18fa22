/* Runs a scenario again and again, with each of its calls to the system failing in turn.
 *
 * A scenario uses the library as a program would that repeats whatever fails. It must end with the
 * results that it has without faults, and hold nothing more than before. */
#ifndef TESTS_FAULTS_SWEEP_H
#define TESTS_FAULTS_SWEEP_H

#include "api/harness.h"
#include "faults/inject.h"

/* Gives how many attempts failed. Of the arenas' many calls, and with SURD_TEST_QUICK of all, only
 * the first from each place fails. */
long sweep(fault_kind kind, void (*scenario)(void));
/* Sweeps the heap, which must fail an attempt, and the arenas. */
void sweep_memory(void (*scenario)(void));

/* Faults happen only within these. If `success` is false, a fault must be the cause, the last error
 * must say so, and what is watched must be as it was. Then it is evaluated again, without faults.
 */
#define ATTEMPT(success)                                                                           \
    for (begin_attempt(); !end_attempt((success) != 0, #success);) (void)0
#define ATTEMPT_OK(call) ATTEMPT(is_ok(call))

/* These hold until the scenario ends. NULL ends the first two sooner. */
void watch_store(const surd_store *store);
void watch_tensor(const surd_tensor *tensor);
void watch_folder(void);

/* The scenario's results. */
void record(const void *data, size_t bytes);
void record_text(const char *text);
void record_tensor(const surd_tensor *tensor);
void record_store(const surd_store *store);
void record_folder(void);

/* Of the names and contents of the current folder's files. */
uint64_t hash_of_folder(void);
/* 0 if there is no such file. */
uint64_t hash_of_file(const char *path);

void begin_attempt(void);
bool end_attempt(bool succeeded, const char *call);
bool is_ok(surd_status status);

#endif
