/* weft bench: the leader gives orders and times them, and the other rank follows. */
#include "base/clock.h"
#include "base/parse.h"
#include "cli/command.h"
#include "cli/pair.h"
#include "cli/support.h"
#include "cli/terminal.h"

#include <jansson.h>
#include <stdlib.h>

static const char usage[] =
    "usage: weft bench [--json] [--time TIME]\n"
    "\n"
    "Measures latency, message rate and bandwidth by size, between two ranks.\n"
    "\n"
    "  --json        print an array with one object for each size\n"
    "  --time TIME   the least time behind each figure (default: 50ms)\n"
    "\n"
    "Examples:\n"
    "  weft bench                      on this host\n"
    "  mpirun -H a,b weft bench        between two hosts\n";

enum { LARGEST = 16 * MIB, WINDOW = 64, WINDOW_BYTES = 2 * LARGEST };

struct order {
    uint64_t size, rounds; /* no rounds ends the run */
    uint64_t is_stream;
};

struct row {
    size_t size;
    double latency_ns, per_second;
};

static char *outgoing, *incoming;

static size_t window_of(struct order order)
{
    return order.is_stream ? min_u64(WINDOW, WINDOW_BYTES / order.size) : 1;
}

static size_t reply_size_of(struct order order)
{
    return order.is_stream ? 0 : order.size;
}

static void follow(void)
{
    for (struct order order;;) {
        pair_receive(&order, sizeof order);
        pair_wait();
        if (order.rounds == 0)
            return;
        if (order.size == 0 || order.size > LARGEST)
            die(EXIT_FAILURE, "the other rank runs another version of weft");
        size_t window = window_of(order);
        for (uint64_t round = 0; round < order.rounds; round++) {
            for (size_t i = 0; i < window; i++)
                pair_receive(incoming, order.size);
            pair_wait();
            pair_send(outgoing, reply_size_of(order));
        }
    }
}

static uint64_t lead(struct order order)
{
    size_t window = window_of(order);
    pair_send(&order, sizeof order);
    pair_wait();
    uint64_t start = clock_now();
    for (uint64_t round = 0; round < order.rounds; round++) {
        for (size_t i = 0; i < window; i++)
            pair_send(outgoing, order.size);
        pair_receive(incoming, reply_size_of(order));
        pair_wait();
    }
    return clock_now() - start;
}

/* The rounds double until they fill the time. The shorter runs are the warm-up. */
static double nanoseconds_per_message(size_t size, bool is_stream, uint64_t least_time)
{
    struct order order = {.size = size, .rounds = 1, .is_stream = is_stream};
    lead(order);
    uint64_t elapsed;
    while ((elapsed = lead(order)) < least_time)
        order.rounds *= 2;
    return (double)elapsed / (double)(order.rounds * window_of(order));
}

static void print_row(struct row row)
{
    printf("%10s %10s %12s/s %12s\n", human_size(row.size).text, human_time(row.latency_ns).text,
           human_count(row.per_second).text, human_rate(row.per_second * row.size).text);
}

static void print_json_row(struct row row)
{
    json_t *object = json_pack("{sI sf sf sf}", "bytes", (json_int_t)row.size, "latency_us",
                               row.latency_ns / USEC, "messages_per_second", row.per_second,
                               "bytes_per_second", row.per_second * row.size);
    json_dumpf(object, stdout, JSON_REAL_PRECISION(6));
    json_decref(object);
    puts(row.size < LARGEST ? "," : "\n]");
}

static void measure_all(const struct pair *pair, bool as_json, uint64_t least_time)
{
    if (as_json) {
        puts("[");
    } else {
        printf("From %s to %s\n", printable(pair->hosts[0]).text, printable(pair->hosts[1]).text);
        print_heading("%10s %10s %14s %12s", "size", "latency", "messages", "bandwidth");
    }
    for (size_t size = 1; size <= LARGEST && fflush(stdout) == 0; size *= 4) {
        struct row row = {size, .latency_ns = nanoseconds_per_message(size, false, least_time) / 2};
        row.per_second = SEC / nanoseconds_per_message(size, true, least_time);
        (as_json ? print_json_row : print_row)(row);
    }
    lead((struct order){0});
}

int bench_command(char **arguments)
{
    bool as_json = false;
    const char *time_text = "50ms";
    for (; *arguments; arguments++) {
        if (equal(*arguments, "--json"))
            as_json = true;
        else if (!take_option(&arguments, "--time", &time_text))
            return help_or_refuse("bench", usage, *arguments);
    }
    uint64_t least_time;
    if (!parse_duration(span_of(time_text), &least_time))
        die(EXIT_USAGE, "--time takes a time above zero, such as 20ms or 1s, not '%s'", time_text);

    struct pair pair = pair_open();
    outgoing = allocate_or_die(LARGEST, 1);
    incoming = allocate_or_die(LARGEST, 1);
    memset(outgoing, 'w', LARGEST); /* untouched pages would all be one, and always in cache */
    if (pair.leads)
        measure_all(&pair, as_json, least_time);
    else
        follow();
    pair_close();
    free(outgoing);
    free(incoming);
    return EXIT_SUCCESS;
}
