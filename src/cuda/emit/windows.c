#include "cuda/emit/windows.h"

#include "cuda/emit/scalar.h"

#include <inttypes.h>
#include <string.h>

void sd_gen_constant(sd_code *body, const char *name, int64_t value) {
    sd_code_line(body, "enum : U { %s = %" PRId64 " };", name, value);
}

void sd_gen_text(sd_code *body, const char *text) {
    for (; *text; text = strchr(text, '\n') + 1) {
        text += strspn(text, " ");
        sd_code_line(body, "%.*s", (int)strcspn(text, "\n"), text);
    }
}

/* A coordinate below 0 wraps, and must then stay beyond every extent. */
static bool fits_32_bits(const sd_windows *w) {
    double positions = 1;
    for (const sd_window_axis *a = w->axes; a < w->axes + SD_SPATIAL_AXES; a++) {
        if (a->before + a->output * a->stride + a->kernel * a->dilation > INT32_MAX / 2)
            return false;
        positions *= (double)sd_max(sd_ceil_div(a->input, a->stride) * a->stride, a->output);
    }
    double planes = (double)(w->images * w->groups) * (double)sd_max(w->channels, w->filters);
    return planes * positions <= INT32_MAX &&
           (double)(w->groups * w->filters * w->channels) * (double)w->taps <= INT32_MAX;
}

static const char lookups[] =
    "const auto element_of = [](U window, U tap) -> U {\n"
    "  const U c0 = window / (output1 * output2) * stride0 + tap / (kernel1 * kernel2) * "
    "dilation0;\n"
    "  const U c1 = window / output2 % output1 * stride1 + tap / kernel2 % kernel1 * dilation1;\n"
    "  const U c2 = window % output2 * stride2 + tap % kernel2 * dilation2;\n"
    "  const bool inside = c0 - before0 < input0 && c1 - before1 < input1 && c2 - before2 < "
    "input2;\n"
    "  return inside ? ((c0 - before0) * input1 + c1 - before1) * input2 + c2 - before2 : "
    "(U)inputs;\n"
    "};\n"
    "const auto window_of = [](U c0, U c1, U c2, U tap) -> U {\n"
    "  c0 += before0 - tap / (kernel1 * kernel2) * dilation0;\n"
    "  c1 += before1 - tap / kernel2 % kernel1 * dilation1;\n"
    "  c2 += before2 - tap % kernel2 * dilation2;\n"
    "  const bool meets = c0 % stride0 == 0 && c1 % stride1 == 0 && c2 % stride2 == 0;\n"
    "  c0 /= stride0, c1 /= stride1, c2 /= stride2;\n"
    "  const bool inside = c0 < output0 && c1 < output1 && c2 < output2;\n"
    "  return meets && inside ? (c0 * output1 + c1) * output2 + c2 : (U)outputs;\n"
    "};\n"
    "(void)element_of, (void)window_of;\n";

void sd_gen_windows(sd_code *body, const sd_windows *w) {
    sd_code_line(body, "typedef %s T;", sd_gen_type(w->dtype));
    sd_code_line(body, "typedef %s U;", fits_32_bits(w) ? "u32" : "u64");
    const struct {
        const char *name;
        int64_t value;
    } sizes[] = {{"images", w->images},   {"groups", w->groups}, {"channels", w->channels},
                 {"filters", w->filters}, {"inputs", w->inputs}, {"outputs", w->outputs},
                 {"taps", w->taps}};
    for (size_t i = 0; i < SD_COUNT(sizes); i++)
        sd_gen_constant(body, sizes[i].name, sizes[i].value);
    for (int i = 0; i < SD_SPATIAL_AXES; i++) {
        const sd_window_axis *a = &w->axes[i];
        sd_code_line(
            body,
            "enum : U { input%d = %" PRId64 ", output%d = %" PRId64 ", kernel%d = %" PRId64
            ", stride%d = %" PRId64 ", dilation%d = %" PRId64 ", before%d = %" PRId64 " };",
            i, a->input, i, a->output, i, a->kernel, i, a->stride, i, a->dilation, i, a->before);
    }
    sd_gen_text(body, lookups);
}

void sd_gen_each_meeting(sd_code *body, const char *statement) {
    sd_code_line(body, "const U c0 = element / (input1 * input2), c1 = element / input2 %% input1, "
                       "c2 = element %% input2;");
    /* Without dilation, the taps that can meet it are known. */
    for (int i = 0; i < SD_SPATIAL_AXES; i++)
        sd_code_line(
            body,
            "for (U k%d = dilation%d > 1 ? 0 : (c%d + before%d) %% stride%d; k%d < kernel%d; "
            "k%d += dilation%d > 1 ? 1 : (U)stride%d) {",
            i, i, i, i, i, i, i, i, i, i);
    sd_code_line(body, "const U tap = (k0 * kernel1 + k1) * kernel2 + k2;");
    sd_code_line(body, "const U window = window_of(c0, c1, c2, tap);");
    sd_code_line(body, "if (window == outputs) continue;");
    sd_gen_text(body, statement);
    for (int i = 0; i < SD_SPATIAL_AXES; i++) sd_code_line(body, "}");
}
