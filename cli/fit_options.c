/* The values of fit's options. */
#include "files.h"
#include "fit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static surd_status read_positive(const char *name, const char *text, double below, double *number) {
    if (!text) return SURD_OK;
    char *end;
    *number = strtod(text, &end);
    if (!*end && *number > 0 && *number < below) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "%s takes a number above 0%s, not '%.64s'", name,
                   below == 1 ? " and below 1" : "", text);
}

surd_status fit_options_read(const fit_options *given, surd_least_squares_options *options) {
    *options = (surd_least_squares_options){.size = sizeof *options,
                                            .absolute_sigma = given->absolute_sigma,
                                            .loss = given->loss,
                                            .max_iterations = given->iterations,
                                            .single_search = given->single_search};
    SD_TRY(read_positive("--loss-scale", given->loss_scale, INFINITY, &options->loss_scale));
    return read_positive("--tolerance", given->tolerance, 1, &options->tolerance);
}

/* Reads up to `stop`, and leaves the number alone if there is none. NULL if there is other text. */
static const char *read_end(const char *text, char stop, double *number) {
    char *end;
    double found = strtod(text, &end);
    if (end != text) *number = found;
    end += strspn(end, " ");
    return *end == stop ? end + 1 : NULL;
}

surd_status fit_bound_read(const input_option *given, surd_bound *bound) {
    *bound = (surd_bound){given->name, -INFINITY, INFINITY};
    const char *rest = read_end(given->source, ':', &bound->lower);
    if (rest && read_end(rest, '\0', &bound->upper) && bound->lower <= bound->upper) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT,
                   "--bound takes the least and the greatest value, as in %.64s=0:2.5 or %.64s=0:, "
                   "not '%.64s'",
                   given->name, given->name, given->source);
}

static bool is_robust(const char *loss) {
    return loss && (!strcmp(loss, "huber") || !strcmp(loss, "soft_l1") || !strcmp(loss, "cauchy"));
}

surd_status fit_options_check(const command_line *line) {
    const fit_options *fit = &line->fit;
    if (!fit->data)
        return sd_fail(SURD_E_ARGUMENT,
                       "give a formula and a table, as in: surd fit 'y = a * x**b' data.csv");
    surd_least_squares_options options;
    surd_bound bound;
    SD_TRY(fit_options_read(fit, &options));
    for (size_t i = 0; i < fit->bounds.count; i++)
        SD_TRY(fit_bound_read(&fit->bounds.items[i], &bound));
    if (fit->loss && !is_robust(fit->loss) && strcmp(fit->loss, "squared") != 0)
        return sd_fail(SURD_E_ARGUMENT,
                       "--loss takes squared, huber, soft_l1 or cauchy, not '%.64s'", fit->loss);
    if (fit->loss_scale && !is_robust(fit->loss))
        return sd_fail(SURD_E_ARGUMENT, "--loss-scale needs --loss huber, soft_l1 or cauchy");
    if (fit->absolute_sigma && (!fit->sigma || is_robust(fit->loss)))
        return sd_fail(SURD_E_ARGUMENT, "--absolute-sigma needs --sigma, and no robust --loss");
    if (line->plot && !has_extension(line->plot, ".svg"))
        return sd_fail(SURD_E_ARGUMENT, "--plot writes .svg, so end its name with that");
    if (file_is_same(line->plot, fit->data) || file_is_same(line->plot, line->program))
        return sd_fail(SURD_E_ARGUMENT, "--plot names a file that the fit reads");
    return SURD_OK;
}
