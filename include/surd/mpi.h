/* A group from the caller's own communicator. Only this header needs MPI's, and surd.h leaves it
 * out. The caller's MPI must be the one that libsurd-mpi was built with. */
#ifndef SURD_MPI_H
#define SURD_MPI_H

#include <mpi.h>
#include <surd/parallel.h>

/* Collective. The group works on a duplicate, so its messages never meet the caller's, and `comm`
 * may be freed at once. Finalising MPI is left to the caller. */
static inline surd_group *surd_group_from_mpi(MPI_Comm comm) {
    return surd_group_from_mpi_handle((int)MPI_Comm_c2f(comm));
}

#endif
