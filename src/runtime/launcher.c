#include "runtime/launcher.h"

#include "base/memory.h"
#include "internal.h"
#include "system/libraries.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MODULE "libsurd-mpi.so"

/* -1 unless the variable holds a number that is not negative. */
static int number_in(const char *variable) {
    const char *text = variable ? getenv(variable) : NULL;
    char *end = NULL;
    long number = text ? strtol(text, &end, 10) : -1;
    return text && end != text && !*end && number >= 0 && number <= INT_MAX ? (int)number : -1;
}

/* Slurm comes late, as mpirun may have used srun to start one helper on each host, and its ranks
 * inherit that step's variables. A batch script has SLURM_PROCID and SLURM_NTASKS, but no step. */
sd_launcher sd_find_launcher(void) {
    static const struct {
        const char *rank, *size;
    } known[] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                 {"PMI_RANK", "PMI_SIZE"},
                 {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
                 {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
                 {"PMIX_RANK", NULL},
                 {"PMI_ID", NULL}};
    for (size_t i = 0; i < SD_COUNT(known); i++) {
        int rank = number_in(known[i].rank), size = number_in(known[i].size);
        if (size > 0) return (sd_launcher){rank < 0 ? 0 : rank, size, known[i].size};
        if (rank >= 0 && !known[i].size) return (sd_launcher){rank, SD_UNKNOWN_SIZE, known[i].rank};
    }
    return (sd_launcher){.size = 1};
}

bool surd_internal_is_launched(int *rank) {
    sd_launcher launcher = sd_find_launcher();
    if (rank) *rank = launcher.rank;
    return launcher.size != 1;
}

static const sd_mpi_module *loaded;

/* It lies near the core, which is libsurd.so or a program that has linked it statically. */
static const char *find_module(char *path, size_t capacity) {
    static const char *const folders[] = {"", "/../lib", "/../lib64"};
    const char *chosen = getenv("SURD_MPI_MODULE");
    if (chosen && *chosen) return chosen;
    char own[SD_LONGEST_PATH];
    if (!sd_folder_holding(&loaded, own)) return MODULE;
    for (size_t i = 0; i < SD_COUNT(folders); i++)
        if (snprintf(path, capacity, "%s%s/" MODULE, own, folders[i]) < (int)capacity &&
            sd_path_facts(path).kind == SD_PLAIN_FILE)
            return path;
    return MODULE;
}

static surd_status load(void) {
    char room[SD_LONGEST_PATH];
    const char *path = find_module(room, sizeof room);
    /* MPI's own plugins may expect its symbols to be global. */
    void *library = sd_open_library(path, true);
    void *symbol = library ? sd_library_symbol(library, "surd_internal_mpi_module") : NULL;
    if (!symbol)
        return sd_fail(SURD_E_UNAVAILABLE,
                       "the MPI module cannot be loaded (%s); install MPI (on Debian, "
                       "libopenmpi-dev and openmpi-bin) and build surd again, or set "
                       "SURD_MPI_MODULE to the file " MODULE,
                       library ? "the file is something else" : sd_library_refusal());
    const sd_mpi_module *(*get)(void);
    memcpy(&get, &symbol, sizeof symbol);
    if (get()->version != SD_MPI_MODULE_VERSION)
        return sd_fail(SURD_E_UNAVAILABLE, "%s belongs to another version of surd", path);
    loaded = get();
    return SURD_OK;
}

surd_status sd_load_mpi(const sd_mpi_module **module) {
    if (!loaded) SD_TRY(load());
    *module = loaded;
    return SURD_OK;
}
