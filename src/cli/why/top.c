/* weft top: surveys a running job again and again, and shows what has changed. */
#include "base/clock.h"
#include "cli/command.h"
#include "cli/why/frame.h"
#include "cli/why/look.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l" /* the second screen; no cursor or wrapping */
#define LEAVE_SCREEN "\033[?7h\033[?25h\033[?1049l"
#define CLEAR_SCREEN "\033[H\033[J"

static const char usage[] =
    "usage: weft top [JOB] [--json] [--interval TIME]\n"
    "\n"
    "Shows the ranks and rails of a running job of yours, until q or Ctrl-C. Where the output is\n"
    "no terminal, it prints one frame. JOB is as for 'weft why'.\n"
    "\n"
    "  --interval TIME   between frames, over which the rates are taken (default: 1s)\n"
    "  --json            print one frame as JSON\n";

static json_t *frame_json(const struct picture *picture)
{
    struct rail_load loads[RAIL_LOADS_MAX];
    size_t count = measure_rails(picture, loads);
    json_t *rails = json_array();
    for (const struct rail_load *rail = loads; rail < loads + count; rail++)
        json_array_append_new(
            rails, json_pack("{so sf sf so? so?}", "name", text_json(rail->name),
                             "sent_bytes_per_s", rail->sent, "received_bytes_per_s", rail->received,
                             "load", rail->load >= 0 ? json_real(rail->load) : NULL, "failed_on",
                             rail->failed_on ? text_json(rail->failed_on) : NULL));
    return json_pack("{so so? so so}", "job", job_json(picture), "straggler",
                     picture->straggler >= 0 ? json_integer(picture->straggler) : NULL, "rails",
                     rails, "ranks", ranks_json(picture));
}

/* ---- The terminal ---- */

static struct termios usual_mode;
static bool reads_keys;
static volatile sig_atomic_t is_on_screen;

static void leave_screen(void)
{
    if (!is_on_screen)
        return;
    is_on_screen = false;
    if (reads_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &usual_mode);
    (void)!write(STDOUT_FILENO, LEAVE_SCREEN, strlen(LEAVE_SCREEN));
}

// NOLINTNEXTLINE(bugprone-signal-handler,cert-msc54-cpp,cert-sig30-c): POSIX allows these calls
static void leave_and_obey(int number)
{
    leave_screen();
    raise(number);
}

static void enter_screen(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i],
                  &(struct sigaction){.sa_handler = leave_and_obey, .sa_flags = SA_RESETHAND},
                  NULL);
    reads_keys = tcgetattr(STDIN_FILENO, &usual_mode) == 0;
    is_on_screen = true;
    struct termios mode = usual_mode;
    mode.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    if (reads_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &mode);
    fputs(ENTER_SCREEN, stdout);
}

static bool is_quit_by(uint64_t deadline)
{
    char key = 0;
    while (key != 'q' && poll(&(struct pollfd){reads_keys ? STDIN_FILENO : -1, POLLIN, 0}, 1,
                              milliseconds_until(deadline)) > 0)
        if (read(STDIN_FILENO, &key, 1) != 1)
            return true;
    return key == 'q';
}

/* A frame is written at once, so that it does not flicker. Returns whether the job is still there.
 */
static bool show_live(struct look *look, uint64_t interval)
{
    static char buffer[64 * KIB];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    if (atexit(leave_screen) != 0)
        die(EXIT_FAILURE, "out of memory");
    char *silence = NULL;
    bool is_running;
    do {
        struct winsize size = {0};
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
        if (!is_on_screen) /* also after Ctrl-Z */
            enter_screen();
        fputs(CLEAR_SCREEN, stdout);
        if (silence)
            printf("No answer: %s\n", silence);
        else
            print_frame(&look->picture, size.ws_col, size.ws_row ? size.ws_row : 24);
        fflush(stdout);
        free(silence);
        silence = NULL;
        if (is_quit_by(look->asked_at + interval))
            return true;
        is_running = look_again(look, interval) || describe_silence(look->job, &silence);
    } while (is_running);
    return false;
}

int top_command(char **arguments)
{
    struct look_options options = {0};
    const char *given = "1s";
    uint64_t interval;
    for (; *arguments; arguments++)
        if (!take_option(&arguments, "--interval", &given) &&
            !take_look_option(&options, *arguments))
            return help_or_refuse("top", usage, *arguments);
    if (!parse_duration(span_of(given), &interval) || interval < 100 * MSEC)
        die(EXIT_USAGE, "--interval takes a time of 100ms or more, such as 2s");

    struct choice choice = choose_job("top", options.job, options.as_json);
    struct look look = {.job = choice.fronts};
    char *silence;
    if (!look_again(&look, interval))
        die(EXIT_FAILURE, "%s",
            describe_silence(look.job, &silence) ? silence : "the job has ended");
    if (options.as_json) {
        print_json(frame_json(&look.picture));
    } else if (!isatty(STDOUT_FILENO) || equal(variable("TERM"), "dumb")) {
        print_frame(&look.picture, 0, 0);
    } else if (!show_live(&look, interval)) {
        leave_screen();
        puts("The job has ended.");
    }
    look_free(&look);
    free(choice.all);
    return EXIT_SUCCESS;
}
