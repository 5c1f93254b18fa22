/* What a group needs from outside the library: the launcher's word, and the MPI module. */
#ifndef SD_RUNTIME_LAUNCHER_H
#define SD_RUNTIME_LAUNCHER_H

#include "base/mpi_module.h"

enum { SD_UNKNOWN_SIZE = -1 };

typedef struct {
    int rank;
    int size;             /* 1 without a launcher. PMIx does not tell it. */
    const char *variable; /* that told of the launcher; NULL if none did */
} sd_launcher;

sd_launcher sd_find_launcher(void);

/* Loads libsurd-mpi, for good. Needs the groups' lock. */
surd_status sd_load_mpi(const sd_mpi_module **module);

#endif
