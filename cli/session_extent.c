/* How far a run goes. */
#include "session.h"

#include <math.h>

static int64_t divide_up(int64_t a, int64_t b) { return a / b + (a % b != 0); }

static int64_t steps_per_epoch(const session *run) {
    return divide_up(surd_batches_per_epoch(run->data.training),
                     run->settings.optimizer.accumulate);
}

int64_t session_steps_in_all(const session *run) {
    const train_options *settings = &run->settings;
    int64_t most = settings->steps ? settings->steps : INT64_MAX;
    if (!settings->epochs || settings->epochs > most / steps_per_epoch(run)) return most;
    return settings->epochs * steps_per_epoch(run);
}

int64_t session_epochs_in_all(const session *run) {
    return sd_max(divide_up(session_steps_in_all(run), steps_per_epoch(run)), run->past.epochs + 1);
}

double session_batches_left(const session *run) {
    int64_t steps = session_steps_in_all(run),
            per_epoch = surd_batches_per_epoch(run->data.training);
    int64_t epochs = steps / steps_per_epoch(run) - surd_batches_epoch(run->data.training);
    int64_t batches = steps % steps_per_epoch(run) * run->settings.optimizer.accumulate -
                      surd_batches_index(run->data.training);
    return fmax((double)epochs * (double)per_epoch + (double)batches, 0);
}

bool session_is_over(const session *run) {
    const train_options *settings = &run->settings;
    return (settings->epochs && run->past.epochs >= settings->epochs) ||
           (settings->steps && run->steps >= settings->steps);
}
