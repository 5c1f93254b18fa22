#define _DEFAULT_SOURCE
#include "system/process.h"

#include "base/memory.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { USUAL_COLUMNS = 80 };

void sd_survive_failed_writes(void) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static const int held[] = {SIGINT, SIGTERM, SIGHUP};
static struct sigaction before[SD_COUNT(held)];
static atomic_int noted; /* any thread may take the signal */
static bool is_holding;

static void note_signal(int number) { noted = number; }

void sd_signals_hold(bool once) {
    struct sigaction hold = {.sa_handler = note_signal,
                             .sa_flags = once ? SA_RESETHAND : SA_RESTART};
    sigemptyset(&hold.sa_mask);
    for (size_t i = 0; i < SD_COUNT(held); i++) {
        sigaction(held[i], NULL, &before[i]);
        bool is_nohup = held[i] == SIGHUP && before[i].sa_handler == SIG_IGN;
        if (!is_nohup) sigaction(held[i], &hold, NULL);
    }
    is_holding = true;
}

bool sd_signals_noted(void) { return noted != 0; }

void sd_signals_release(void) {
    for (size_t i = 0; is_holding && i < SD_COUNT(held); i++) sigaction(held[i], &before[i], NULL);
    is_holding = false;
    if (!noted) return;
    signal(noted, SIG_DFL);
    raise(noted);
}

int sd_terminal_columns(void) {
    if (!isatty(STDERR_FILENO)) return 0;
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col
                                                                       : USUAL_COLUMNS;
}
