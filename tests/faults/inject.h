/* Has the system refuse what the library, and the libraries that it uses, ask for. */
#ifndef TESTS_FAULTS_INJECT_H
#define TESTS_FAULTS_INJECT_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    FAULT_HEAP,      /* malloc and its kin, whoever calls them */
    FAULT_ARENA,     /* allocations from arenas and tables, any of which may need a new block */
    FAULT_PAGES,     /* mmap and mprotect */
    FAULT_THREADS,   /* pthread_create */
    FAULT_DISK,      /* creating, writing, syncing, closing and renaming: the disk is full */
    FAULT_READING,   /* opening and reading */
    FAULT_INTERRUPT, /* every other read and write moves one byte, and a signal ends the rest */
    FAULT_KINDS
} fault_kind;

/* Of the calls of its kind, counted from 0, number `turn` fails; if it is lasting, the rest too. */
typedef struct {
    fault_kind kind;
    long turn;
    bool is_lasting;
} fault;

/* Turns at which nothing fails. A survey notes where each call comes from. */
enum { NEVER = -1, SURVEY = -2 };

const char *fault_name(fault_kind kind);
/* Starts the count anew. Calls count, and fail, only while faults are armed. Those of a
 * child process count for its parent too. */
void plan_fault(fault planned);
void arm_faults(bool armed);
long calls_counted(void);
/* The latest call that was refused, as in "fsync"; NULL if none was. */
const char *call_refused(void);
/* Whether no earlier call of the latest survey had the same nearest callers. */
bool is_from_new_place(long turn);
/* Counts a call, and sets errno if it is to fail. */
bool is_refused(fault_kind kind, const char *call);

/* What a leak would add to. */
typedef struct {
    int64_t heap_bytes, mapped_bytes, descriptors;
} holdings;

holdings holdings_now(void);
bool is_leak(holdings before, holdings after);
int64_t heap_bytes_held(void);
/* The most that was held since the last call. Not under a sanitizer. */
int64_t heap_bytes_peak(void);

#endif
