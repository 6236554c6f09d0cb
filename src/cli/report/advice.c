/* What to do about a job's figures. Each rule stays silent on a job too short to judge. */
#include "cli/report/summary.h"
#include "cli/terminal.h"

#include <stdarg.h>

enum {
    ENOUGH_BYTES = 64 * MIB,
    ENOUGH_OPERATIONS = 100000,
    MANY_UNEXPECTED = 10000,
    MUCH_UNEXPECTED = 32 * MIB, /* half of what a worker stores before senders must wait */
    SMALL_CLASS = 8,            /* up to 256 bytes */
};

static PRINTF_LIKE(2) void say(struct summary *summary, const char *format, ...)
{
    char text[4 * sizeof(struct printable)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    words_add(&summary->advice, text);
}

static const struct event *first_event(const struct summary *summary, const char *kind)
{
    for (size_t i = 0; i < summary->event_count; i++)
        if (equal(summary->events[i].kind, kind))
            return &summary->events[i];
    return NULL;
}

static void advise_on_faults(struct summary *summary)
{
    const struct event *loss = first_event(summary, "lost");
    const struct event *failover = first_event(summary, "failover");
    if (loss)
        say(summary,
            "Rank %d on %s was the first to lose a peer. Look for a crash in that peer's output; "
            "if there was none, run weft doctor on these hosts.",
            loss->record->rank, printable(loss->record->host).text);
    if (failover)
        say(summary,
            "The path from %s on %s to %s failed, and the job carried on. Check the cables and "
            "switch ports of that rail with weft doctor, or leave it out with FI_WEFT_IFACE.",
            printable(failover->rail).text, printable(failover->record->host).text,
            printable(failover->peer_host).text);
}

static void advise_on_waiting(struct summary *summary)
{
    const struct waiter *least = summary->waiters;
    if (summary->has_straggler)
        say(summary,
            "Rank %d on %s held the job up: it waited %.0f%% of the time, where a typical rank "
            "waited %.0f%%. Give it less work, or see what else runs on its core.",
            least->record->rank, printable(least->record->host).text, 100 * least->share,
            100 * summary->usual_share);
}

static void advise_on_placement(struct summary *summary)
{
    double all = summary->shm.bytes + summary->tcp.bytes, ranks = summary->ranks_present;
    bool talks_to_few = (double)summary->pair_count <= ranks * (ranks - 1) / 2;
    if (summary->tcp_bytes_inside_hosts > 0)
        say(summary,
            "%s went over TCP between ranks of one host, where shared memory is faster. Let "
            "FI_WEFT_TRANSPORTS include shm, and run them as one user in one network namespace.",
            human_size(summary->tcp_bytes_inside_hosts).text);
    else if (all >= ENOUGH_BYTES && share(summary->tcp.bytes, all) > 0.9 && talks_to_few &&
             ranks >= 2 * (double)summary->hosts)
        say(summary,
            "%.0f%% of the bytes crossed the network, though each rank talks to few others. Place "
            "the busiest pairs on one host, for example with mpirun's --map-by.",
            100 * share(summary->tcp.bytes, all));
    if (all >= ENOUGH_BYTES && summary->busiest_sender.value > 4 * all / ranks)
        say(summary,
            "Rank %d sent %.0f times as much as the average rank, so the others may be waiting for "
            "it. A collective operation would spread that work.",
            summary->busiest_sender.rank, summary->busiest_sender.value * ranks / all);
}

static void advise_on_rails(struct summary *summary)
{
    const struct rail *idlest = NULL;
    for (size_t i = 0; i < summary->rail_count; i++) {
        const struct rail *rail = &summary->rails[i];
        if (!equal(rail->name, "lo") && (!idlest || rail->sent < idlest->sent))
            idlest = rail;
    }
    double fair = share(summary->rail_bytes, (double)summary->rail_count);
    if (idlest && summary->rail_bytes >= ENOUGH_BYTES && idlest->sent < fair / 10)
        say(summary,
            "%s carried only %.1f%% of the network's bytes. That is normal for a slower rail, or "
            "with few large messages; otherwise measure it with weft doctor.",
            printable(idlest->name).text, 100 * share(idlest->sent, summary->rail_bytes));
}

static void advise_on_messages(struct summary *summary)
{
    const struct counters *counters = &summary->counters;
    if (counters->unexpected_peak_bytes >= MUCH_UNEXPECTED)
        say(summary,
            "Rank %d held %s of messages that came before their receives. Each costs a copy, and "
            "past 64 MiB senders must wait. Post the receives earlier.",
            summary->peak_bytes_rank, human_size(counters->unexpected_peak_bytes).text);
    else if (counters->unexpected_peak_messages >= MANY_UNEXPECTED)
        say(summary,
            "Rank %d fell %s messages behind its senders. Post the receives earlier, or give that "
            "rank less work.",
            summary->peak_messages_rank, human_count(counters->unexpected_peak_messages).text);

    double small = 0, all = summary->shm.operations + summary->tcp.operations;
    for (size_t i = 0; i <= SMALL_CLASS; i++)
        small += summary->sizes[i].operations;
    if (summary->tcp.operations >= ENOUGH_OPERATIONS && share(small, all) > 0.9)
        say(summary,
            "%.0f%% of the operations were of 256 bytes or less. Over TCP their number matters "
            "more than their size: combine them, or start many before waiting for any.",
            100 * share(small, all));
}

void advise(struct summary *summary)
{
    advise_on_faults(summary);
    advise_on_waiting(summary);
    advise_on_placement(summary);
    advise_on_rails(summary);
    advise_on_messages(summary);
}
