#include "report.h"

#include "support/test.h"
#include "text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FAILURES_SHOWN = 3 };
/* About how much longer a case takes on a device for which its kernels have to be compiled. */
enum { COMPILED_COST = 100 };

bool configure(void) {
    const char *filter = getenv("SURD_TEST_FILTER");
    if (filter) cmocka_set_test_filter(filter);
    return surd_cpu_isa() != NULL;
}

bool complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    return false;
}

bool succeeded(surd_status status) {
    return status == SURD_OK || complain("%s", surd_last_error());
}

static uint64_t setting(const char *name, uint64_t otherwise) {
    const char *value = getenv(name);
    if (!value) return otherwise;
    char *end;
    uint64_t result = strtoull(value, &end, 0);
    if (end == value || *end) fail_msg("%s is \"%s\", which is not a number", name, value);
    return result;
}

static void print_case(const program *p) {
    fprintf(stderr, "  SURD_TEST_SEED=%" PRIu64 " SURD_ISA=%s\n", p->seed, surd_cpu_isa());
    print_program(p);
}

/* For an emulated processor that rounds to float16 wrongly. */
static bool is_left_out(const program *p) {
    for (int i = 0; i < p->node_count; i++)
        if (p->nodes[i].dtype == SURD_F16 || p->nodes[i].operand_dtype == SURD_F16)
            return getenv("SURD_TEST_NO_FLOAT16") != NULL;
    return false;
}

bool run_series(profile kind, int count, int quick_count, bool (*check)(const program *)) {
    uint64_t first = setting("SURD_TEST_SEED", 1);
    int usual = getenv("SURD_TEST_SEED") ? 1 : is_quick() ? quick_count : count;
    if (!getenv("SURD_TEST_SEED") && strcmp(surd_device_name(test_device()), "cpu") != 0)
        usual = 1 + usual / COMPILED_COST;
    uint64_t cases = setting("SURD_TEST_COUNT", (uint64_t)usual);
    static program p;
    int failures = 0;
    for (uint64_t i = 0; i < cases && failures < FAILURES_SHOWN; i++) {
        generate(&p, first + i, kind);
        if (getenv("SURD_TEST_VERBOSE")) print_case(&p);
        if (is_left_out(&p) || check(&p)) continue;
        print_case(&p);
        failures++;
    }
    if (failures) fail_msg("the programs above failed");
    return cases >= (uint64_t)count;
}
