/* Random numbers: a thread makes one block of words at a time, and the elements that they give. */
#include "graph/random.h"

#include "cuda/emit/routine.h"

#include <inttypes.h>

static void write_philox(sd_code *body, const sd_random_settings *settings) {
    sd_code_line(body, "const u64 block = *first + (u64)i;");
    sd_code_line(body, "u32 w[4] = {(u32)block, (u32)(block >> 32), %" PRIu32 "u, 0};",
                 settings->stream);
    sd_code_line(body, "u32 k0 = (u32)*key, k1 = (u32)(*key >> 32);");
    sd_code_line(body, "#pragma unroll");
    sd_code_line(body, "for (int r = 0; r < %d; r++, k0 += 0x%xu, k1 += 0x%xu) {", SD_PHILOX_ROUNDS,
                 SD_PHILOX_BUMP_0, SD_PHILOX_BUMP_1);
    sd_code_line(body, "const u64 p0 = (u64)w[0] * 0x%xu, p1 = (u64)w[2] * 0x%xu;",
                 SD_PHILOX_FACTOR_0, SD_PHILOX_FACTOR_1);
    sd_code_line(body, "w[0] = (u32)(p1 >> 32) ^ w[1] ^ k0;");
    sd_code_line(body, "w[2] = (u32)(p0 >> 32) ^ w[3] ^ k1;");
    sd_code_line(body, "w[1] = (u32)p1;");
    sd_code_line(body, "w[3] = (u32)p0;");
    sd_code_line(body, "}");
}

/* Element `l` of the block. */
static sd_phrase element_of(surd_dtype dtype, int digits) {
    const char *both = "((u64)w[2 * l + 1] << 32 | w[2 * l])";
    switch (dtype) {
    case SURD_BOOL: return sd_phrase_of("w[l] < *threshold");
    case SURD_U32: return sd_phrase_of("w[l]");
    case SURD_U64: return sd_phrase_of("%s", both);
    case SURD_F32: return sd_phrase_of("(float)(w[l] >> %d) / (1u << %d)", 32 - digits, digits);
    default: return sd_phrase_of("(double)(%s >> %d) / (1ull << %d)", both, 64 - digits, digits);
    }
}

bool sd_gen_random(sd_generator *g, const sd_step *step) {
    const sd_routine *routine = &step->routine;
    const sd_random_settings *settings = routine->settings;
    const sd_routine_array *result = &routine->arrays[routine->operand_count];
    int per_block = surd_dtype_size(result->dtype) > sizeof(uint32_t) ? 2 : SD_PHILOX_WORDS;
    int64_t count = sd_shape_count(&result->layout.shape), blocks = sd_ceil_div(count, per_block);

    sd_code body = {0};
    sd_gen_array(&body, step, SD_RANDOM_KEY, "key");
    sd_gen_array(&body, step, SD_RANDOM_FIRST, "first");
    if (result->dtype == SURD_BOOL) sd_gen_array(&body, step, SD_RANDOM_THRESHOLD, "threshold");
    sd_gen_array(&body, step, routine->operand_count, "result");
    sd_gen_each(&body, blocks);
    write_philox(&body, settings);
    sd_code_line(&body, "#pragma unroll");
    sd_code_line(&body, "for (int l = 0; l < %d; l++) {", per_block);
    sd_code_line(&body, "if (i * %d + l < %" PRId64 "LL) result[i * %d + l] = %s;", per_block,
                 count, per_block, element_of(result->dtype, settings->digits).s);
    sd_code_line(&body, "}");
    sd_code_line(&body, "}");
    return sd_gen_launch_on_arrays(g, step, &body, sd_gen_grid_for(blocks));
}
