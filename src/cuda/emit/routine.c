#include "cuda/emit/routine.h"

#include "cuda/emit/scalar.h"

#include <inttypes.h>

enum { BLOCK = 256, MOST_BLOCKS = 1 << 16 };

void sd_gen_array(sd_code *body, const sd_step *step, int array, const char *name) {
    const char *qualifier = step->accesses[array].writes ? "" : "const ";
    const char *type = sd_gen_type(step->routine.arrays[array].dtype);
    sd_code_line(body, "%s%s *%s = (%s%s *)a.p[%d];", qualifier, type, name, qualifier, type,
                 array);
}

void sd_gen_each(sd_code *body, int64_t count) {
    sd_code_line(body,
                 "for (long long i = blockIdx.x * %dLL + threadIdx.x; i < %" PRId64
                 "LL; i += gridDim.x * %dLL) {",
                 BLOCK, count, BLOCK);
}

sd_cuda_launch sd_gen_grid_for(int64_t count) {
    return (sd_cuda_launch){.grid = (unsigned)sd_min(sd_ceil_div(count, BLOCK), MOST_BLOCKS),
                            .block = BLOCK};
}

bool sd_gen_launch_on_arrays(sd_generator *g, const sd_step *step, sd_code *body,
                             sd_cuda_launch launch) {
    sd_cuda_argument arguments[SD_MAX_OPERANDS + SD_MAX_RESULTS + 1];
    for (int i = 0; i < step->access_count; i++)
        arguments[i] = (sd_cuda_argument){step->accesses[i].buffer, sd_array_start(step, i)};
    arguments[step->access_count] = (sd_cuda_argument){SD_CUDA_SCRATCH, 0};
    launch.arguments = arguments;
    launch.argument_count = step->access_count + (g->scratch_bytes > 0);
    return sd_gen_launch(g, body, launch);
}

static bool gen_iota(sd_generator *g, const sd_step *step) {
    int64_t count = sd_shape_count(&step->routine.arrays[0].layout.shape);
    sd_code body = {0};
    sd_gen_array(&body, step, 0, "result");
    sd_gen_each(&body, count);
    sd_code_line(&body, "result[i] = i;");
    sd_code_line(&body, "}");
    return sd_gen_launch_on_arrays(g, step, &body, sd_gen_grid_for(count));
}

bool sd_gen_routine(sd_generator *g, const sd_step *step) {
    static sd_routine_emitter *const emitters[SD_ROUTINE_COUNT] = {
        [SD_IOTA] = gen_iota,
        [SD_CONV] = sd_gen_convolution,
        [SD_CONV_TRANSPOSE] = sd_gen_convolution,
        [SD_CONV_WEIGHT_GRAD] = sd_gen_convolution,
        [SD_MAX_POOL] = sd_gen_pooling,
        [SD_POOL_PICK] = sd_gen_pooling,
        [SD_POOL_PLACE] = sd_gen_pooling,
        [SD_GATHER] = sd_gen_gather,
        [SD_SCATTER_ADD] = sd_gen_scatter_add,
        [SD_CUMSUM] = sd_gen_cumsum,
        [SD_ARGSORT] = sd_gen_argsort,
        [SD_RANDOM] = sd_gen_random,
    };
    if (step->routine.kind == SD_EXCHANGE || step->routine.kind == SD_AWAIT) return true;
    return emitters[step->routine.kind](g, step);
}
