/* Groups of processes, and the operators that exchange tensors within one.
 *
 * The processes of a group are its ranks. A call that is "collective" must be made by every rank,
 * and all ranks must make theirs in the same order. Executing a program that holds a collective
 * operator is such a call. Except in surd_trainer_distribute, NULL is a group of this process
 * alone. */
#ifndef SURD_PARALLEL_H
#define SURD_PARALLEL_H

#include <surd/program.h>

/* All the processes that mpirun or srun started, or else a group of one, which needs no MPI. The
 * first call is collective. It initialises MPI unless the caller has, and then also finalises it
 * when the process exits with success. Fails with SURD_E_UNAVAILABLE if there are several processes
 * but libsurd-mpi is missing, or its MPI does not join them. */
SURD_API surd_group *surd_group_world(void);
/* The ranks of a communicator, given as MPI_Comm_c2f gives it, or mpi4py's py2f. Collective. From
 * C, use surd_group_from_mpi in <surd/mpi.h>. */
SURD_API surd_group *surd_group_from_mpi_handle(int handle);
/* A program holds a reference to its group. Dropping the last is collective, as MPI_Comm_free is.
 */
SURD_API surd_group *surd_group_retain(surd_group *group);
SURD_API void surd_group_free(surd_group *group);

SURD_API int surd_group_rank(const surd_group *group);
SURD_API int surd_group_size(const surd_group *group);
/* The same among the group's ranks on this host. */
SURD_API int surd_group_local_rank(const surd_group *group);
SURD_API int surd_group_local_size(const surd_group *group);
/* This rank's share of its cores, which it divides with the ranks that may run on them too. It is
 * the default number of threads of a program that has the group. */
SURD_API int surd_group_threads(const surd_group *group);

/* These two are collective, and take the host's memory. `bytes` is the same on every rank. */

/* Overwrites `data` with the root's. */
SURD_API surd_status surd_group_broadcast(surd_group *group, void *data, size_t bytes, int root);
/* Fills `all`, which has room for `bytes` from each rank, with each one's `own` in turn. */
SURD_API surd_status surd_group_all_gather(surd_group *group, const void *own, size_t bytes,
                                           void *all);

/* Has MPI end every process of the job, this one too, with that exit status. In a group of one it
 * returns, and does nothing. The library never calls it. */
SURD_API void surd_group_abort(surd_group *group, int exit_status);

/* Collective operators work within surd_options.group. x has one shape on all ranks, and all get
 * the same bits. A gradient through them is that of the sum of all the ranks' outputs. */

typedef enum surd_combine {
    SURD_COMBINE_SUM = 0,
    SURD_COMBINE_MEAN,
    SURD_COMBINE_MAX,
    SURD_COMBINE_MIN,
    SURD_COMBINE_PROD
} surd_combine;

/* Each element, combined over the ranks. The dtype is that of the reduction of the same name. */
SURD_API surd_value *surd_all_reduce(surd_value *x, surd_combine op);
/* The root's x. */
SURD_API surd_value *surd_broadcast_from_rank(surd_value *x, int root);

#endif
