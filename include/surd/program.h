/* Compiling a graph once and running it many times.
 *
 * A program is immutable, and does not need its graph. Any number of threads may run it, each
 * through a surd_run of its own, which holds the bindings and the working memory. */
#ifndef SURD_PROGRAM_H
#define SURD_PROGRAM_H

#include <surd/graph.h>
#include <surd/tensor.h>

typedef struct surd_program surd_program;
typedef struct surd_run surd_run;
typedef struct surd_group surd_group; /* see parallel.h */

/* Zero is every field's default: surd_options options = {.size = sizeof options, .threads = 1}; */
typedef struct surd_options {
    size_t size;
    surd_device *device;
    int threads;        /* 0: surd_cpu_threads(), or with a group surd_group_threads() */
    int plan_cache;     /* how many sets of shapes keep their plan; 0: 64 */
    int ieee_gradients; /* nonzero: in the chain rule, zero times infinity is NaN */
    int no_fusion;      /* nonzero: one kernel per operator, to find a fault */
    int tf32;           /* nonzero: a GPU may round a float32 matmul's operands to 10 bits */
    int no_replay;      /* nonzero: a repeated run on a GPU is never recorded as a CUDA graph */
    int no_jit;         /* nonzero: the CPU interprets its loops, and makes no machine code */
    int onednn;        /* nonzero: oneDNN, if it is installed, runs the CPU's kernels that it can */
    int training;      /* the value of surd_training, and of `training` in the text language */
    surd_group *group; /* of the collective operators; NULL: this process alone */
} surd_options;

/* `options` may be NULL. Fails with the graph's first error, if it has one. */
SURD_API surd_program *surd_compile(const surd_graph *graph, const surd_options *options);
/* The program lasts until its runs are freed too. */
SURD_API void surd_program_free(surd_program *program);
/* Inputs (state included) and outputs in the order they were declared. NULL past the last. */
SURD_API const char *surd_program_input(const surd_program *program, size_t index);
SURD_API const char *surd_program_output(const surd_program *program, size_t index);
/* Whether to bind that input or state: the program reads it, or takes a size from it. Of several
 * that could give the same size, only the first is needed. */
SURD_API bool surd_program_needs(const surd_program *program, const char *name);

SURD_API surd_run *surd_run_new(surd_program *program);
SURD_API void surd_run_free(surd_run *run);

/* Binds an input or state, without a copy, until it is bound again. The run holds a reference.
 * Inputs that nothing needs may stay unbound. A failure leaves the name unbound. */
SURD_API surd_status surd_bind(surd_run *run, const char *name, surd_tensor *tensor);
/* Has an output written to the caller's tensor, which must not overlap another bound tensor.
 * Outputs that are not bound go to tensors that the run owns. If a tensor is refused, the run
 * fails until the output is bound again or unbound. */
SURD_API surd_status surd_bind_output(surd_run *run, const char *name, surd_tensor *tensor);
SURD_API surd_status surd_unbind_output(surd_run *run, const char *name);

/* Finds or makes the plan for the bound shapes, and allocates its memory. surd_execute does this
 * itself; call it to take the cost, or see the errors, beforehand. */
SURD_API surd_status surd_prepare(surd_run *run);
/* Computes the outputs and updates the state. With `stream` NULL it returns when they are done.
 * Once a run has seen a set of shapes, it allocates nothing. A failure changes no state, unless it
 * is a GPU or MPI that fails. Executions of one run happen in order, even on different streams.
 *
 * An index that is out of range fails it with SURD_E_INDEX, and the outputs then mean nothing. On a
 * GPU's stream the call has returned by then, so the run keeps the error: for surd_run_wait, or for
 * the next surd_execute without a stream, which reports it instead of executing. */
SURD_API surd_status surd_execute(surd_run *run, surd_stream *stream);
/* Waits for the run's executions. Fails with SURD_E_INDEX, once, if any that has not been reported
 * met a bad index; the message tells of the latest. Only those executions changed no state. */
SURD_API surd_status surd_run_wait(surd_run *run);
/* An output of the prepared run, borrowed until the next prepare or execute. To keep it, retain
 * it: the run then leaves that tensor alone, and writes to a new one. */
SURD_API surd_tensor *surd_result(surd_run *run, const char *name);

/* The kernels launched by one execution of the prepared run, and its working memory. */
SURD_API size_t surd_run_kernels(const surd_run *run);
SURD_API size_t surd_run_workspace_bytes(const surd_run *run);
/* What runs one of those kernels, as in "jit", "gemm" or "cublas". NULL past the last. */
SURD_API const char *surd_run_engine(const surd_run *run, size_t kernel);
/* The prepared run's kernels and memory plan, for people. Free it with surd_string_free. */
SURD_API char *surd_run_describe(const surd_run *run, surd_format format);

#endif
