#define _DEFAULT_SOURCE
#include "system/process.h"

#include "base/memory.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { USUAL_COLUMNS = 80 };

void sd_survive_failed_writes(void) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static const int held[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1};
static struct sigaction before[SD_COUNT(held)];
static atomic_int noted; /* any thread may take the signal */
static bool is_holding;

void sd_signals_note(int number) { noted = number; }

void sd_signals_hold(bool once) {
    struct sigaction hold = {.sa_handler = sd_signals_note,
                             .sa_flags = once ? SA_RESETHAND : SA_RESTART};
    sigemptyset(&hold.sa_mask);
    for (size_t i = 0; i < SD_COUNT(held); i++) {
        sigaction(held[i], NULL, &before[i]);
        bool is_nohup = held[i] == SIGHUP && before[i].sa_handler == SIG_IGN;
        if (!is_nohup) sigaction(held[i], &hold, NULL);
    }
    is_holding = true;
}

int sd_signals_noted(void) { return noted; }

void sd_signals_release(void) {
    for (size_t i = 0; is_holding && i < SD_COUNT(held); i++) sigaction(held[i], &before[i], NULL);
    is_holding = false;
    if (!noted) return;
    signal(noted, SIG_DFL);
    raise(noted);
}

static const sd_last_words *_Atomic last_words;

static void fail_now(int number) {
    (void)number;
    const sd_last_words *words = last_words;
    if (!words) return;
    (void)!write(STDERR_FILENO, words->error, strlen(words->error));
    if (words->output) {
        (void)!write(STDOUT_FILENO, words->output, strlen(words->output));
        (void)!write(STDOUT_FILENO, "\n", 1);
    }
    _exit(1);
}

void sd_fail_in(unsigned seconds, const sd_last_words *words) {
    struct sigaction action = {.sa_handler = fail_now, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaction(SIGALRM, &action, NULL);
    last_words = words;
    alarm(seconds);
}

bool sd_await_room(FILE *stream) {
    enum { PAUSE_MS = 50 }; /* another thread may take the signal */
    struct pollfd wanted = {.fd = fileno(stream), .events = POLLOUT};
    for (;;) {
        bool is_last = noted;
        int ready = poll(&wanted, 1, is_last ? 0 : PAUSE_MS);
        if (ready > 0 || (ready < 0 && errno != EINTR)) return true;
        if (is_last) return false;
    }
}

int sd_terminal_columns(void) {
    if (!isatty(STDERR_FILENO)) return 0;
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col
                                                                       : USUAL_COLUMNS;
}
