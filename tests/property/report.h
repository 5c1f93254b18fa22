/* Choosing the cases to run, and reporting those that fail.
 *
 *   SURD_TEST_SEED     the first seed of each series
 *   SURD_TEST_COUNT    how many cases each series has; 1 if only a seed is given
 *   SURD_TEST_DEVICE   where programs run; "cpu" by default. Others get fewer cases
 *   SURD_TEST_FILTER   a pattern for the names of the series to run, as in "*large*"
 *   SURD_TEST_VERBOSE  lists each program before it runs, for a failure that ends the process
 *   SURD_TEST_QUICK    fewer cases, for sanitizers and emulators */
#ifndef TESTS_PROPERTY_REPORT_H
#define TESTS_PROPERTY_REPORT_H

#include "generate.h"

/* Reads the variables. False if SURD_ISA names a set that cannot run here. */
bool configure(void);

/* Prints the complaint and gives false. */
bool complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Complains with the library's error unless the status is SURD_OK. */
bool succeeded(surd_status status);

/* Checks `count` programs, or `quick_count`, and fails the running test if any check gives false.
 * Returns whether the series was at least `count` long, as statements about coverage require. */
bool run_series(profile kind, int count, int quick_count, bool (*check)(const program *));

#endif
