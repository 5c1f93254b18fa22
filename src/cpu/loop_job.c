/* A loop, as a job. */
#include "cpu/tile_program.h"

static void run_loop(const void *work, void *const *buffers, void *scratch) {
    sd_tile_run(work, buffers, scratch);
}

bool sd_prepare_loop(const sd_cpu_context *context, size_t step, sd_job *job) {
    const sd_tile_program *program =
        sd_tile_compile(context, &context->plan->steps.items[step], context->options->threads);
    if (!program) return false;
    *job = (sd_job){run_loop, program, sd_tile_scratch_bytes(program), 1,
                    program->has_sweeps ? "jit" : "interpreter"};
    return true;
}
