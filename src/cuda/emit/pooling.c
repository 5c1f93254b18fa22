/* Max pooling and the routines that follow its choices, with a thread for each result. */
#include "cuda/emit/windows.h"

static const char max_pool[] =
    "const U window = (U)i % outputs, start = (U)i / outputs * inputs;\n"
    "T best = (T)as_real(0xff800000u);\n"
    "int chosen = -1;\n"
    "for (U tap = 0; tap < taps; tap++) {\n"
    "  const U element = element_of(window, tap);\n"
    "  if (element == inputs) continue;\n"
    "  const T rival = x[start + element];\n"
    "  if (rival > best || rival != rival || chosen < 0) best = rival, chosen = (int)tap;\n"
    "}\n"
    "y[i] = best;\n"
    "choices[i] = chosen;\n";

static const char pick[] = "const U tap = (U)choices[i], start = (U)i / outputs * inputs;\n"
                           "y[i] = tap < taps ? x[start + element_of((U)i % outputs, tap)] : 0;\n";

static void write_place(sd_code *body) {
    sd_gen_text(body, "const U element = (U)i % inputs, start = (U)i / inputs * outputs;\n"
                      "T sum = 0;\n");
    sd_gen_each_meeting(body, "if ((U)choices[start + window] == tap) sum += y[start + window];\n");
    sd_gen_text(body, "x[i] = sum;\n");
}

bool sd_gen_pooling(sd_generator *g, const sd_step *step) {
    sd_windows w = sd_windows_of(&step->routine);
    bool chooses = step->routine.kind == SD_MAX_POOL, places = step->routine.kind == SD_POOL_PLACE;
    int64_t count = w.images * w.groups * (places ? w.inputs : w.outputs);
    sd_code body = {0};
    sd_gen_windows(&body, &w);
    sd_gen_array(&body, step, 0, places ? "y" : "x");
    sd_gen_array(&body, step, 1, chooses ? "y" : "choices");
    sd_gen_array(&body, step, 2, chooses ? "choices" : places ? "x" : "y");
    sd_gen_each(&body, count);
    if (places)
        write_place(&body);
    else
        sd_gen_text(&body, chooses ? max_pool : pick);
    sd_code_line(&body, "}");
    return sd_gen_launch_on_arrays(g, step, &body, sd_gen_grid_for(count));
}
