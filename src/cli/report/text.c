/* A job's summary in the terminal. */
#include "base/clock.h"
#include "cli/report/summary.h"
#include "cli/terminal.h"

#include <math.h>

enum { BAR_WIDTH = 24, FAULTS_SHOWN = 10, LINE_WIDTH = 96 };

static void end_with_bar(double fraction)
{
    long length = lround(fmin(fraction, 1) * BAR_WIDTH);
    printf(" %6.1f%%%s%s", 100 * fraction, length > 0 ? "  " : "", colour(GREEN));
    while (length-- > 0)
        putchar('#');
    puts(colour(PLAIN));
}

static void print_columns(const char *title, const char *first, const char *second)
{
    putchar('\n');
    print_heading("%-18s %11s %11s %7s", title, first, second, "share");
}

static void print_traffic(const char *name, struct traffic traffic, double fraction)
{
    printf("  %-16s %11s %11s", name, human_count(traffic.operations).text,
           human_size(traffic.bytes).text);
    end_with_bar(fraction);
}

static void print_title(const struct summary *summary)
{
    const struct record *first = summary->records[0];
    time_t started = (time_t)(summary->started_ms / 1000);
    char date[64];
    struct tm parts;
    strftime(date, sizeof date, "%F %T %Z", localtime_r(&started, &parts));
    print_heading("%s: %d rank%s on %zu host%s", printable(first->program).text, summary->ranks,
                  plural((size_t)summary->ranks), summary->hosts, plural(summary->hosts));
    if (*first->job)
        printf("job %s, ", printable(first->job).text);
    printf("started %s, ran for %s\n", date,
           human_time((summary->ended_ms - summary->started_ms) * MSEC).text);
}

static void print_last_seen(const struct summary *summary)
{
    if (summary->is_cut_short)
        print_heading("\nLast seen, as the job was cut short or still runs");
    for (size_t i = 0; i < summary->last_seen_count; i++)
        printf("  %-16s %s\n", summary->last_seen[i].ranks,
               printable(summary->last_seen[i].doing).text);
}

static void print_waiters(const struct summary *summary)
{
    if (summary->waiter_count > 0)
        print_heading("\n%-18s %11s %11s %7s  (those that waited least)", "Waiting", "mostly for",
                      "was awaited", "share");
    for (size_t i = 0; i < min_u64(summary->waiter_count, WAITERS_SHOWN); i++) {
        const struct waiter *waiter = &summary->waiters[i];
        char awaited[32] = "-";
        if (waiter->mostly_for)
            snprintf(awaited, sizeof awaited, "rank %d", waiter->mostly_for->rank);
        printf("  rank %-11d %11s %11s", waiter->record->rank, awaited,
               human_time(waiter->awaited_us * USEC).text);
        end_with_bar(waiter->share);
    }
}

static void print_transports(const struct summary *summary)
{
    double all = summary->shm.bytes + summary->tcp.bytes;
    print_columns("Transports", "operations", "bytes");
    print_traffic("shared memory", summary->shm, share(summary->shm.bytes, all));
    print_traffic("TCP", summary->tcp, share(summary->tcp.bytes, all));
    if (summary->records[0]->knows_encryption)
        printf("  encryption over TCP was %s\n", summary->is_encrypted ? "on" : "off");
    if (summary->bytes_to_unknown > 0)
        printf("  %s of this was with peers that have no file in this job\n",
               human_size(summary->bytes_to_unknown).text);
}

static void print_rails(const struct summary *summary)
{
    if (summary->rail_count > 0)
        print_columns("Rails", "sent", "received");
    for (size_t i = 0; i < summary->rail_count; i++) {
        const struct rail *rail = &summary->rails[i];
        printf("  %s %11s %11s", padded(rail->name, 16).text, human_size(rail->sent).text,
               human_size(rail->received).text);
        end_with_bar(share(rail->sent, summary->rail_bytes));
    }
}

static void print_pairs(const struct summary *summary)
{
    if (summary->pair_count > 0)
        print_columns("Busiest pairs", "operations", "bytes");
    for (size_t i = 0; i < min_u64(summary->pair_count, BUSIEST_PAIRS); i++) {
        const struct pair *pair = &summary->pairs[i];
        char ranks[32];
        snprintf(ranks, sizeof ranks, "%d -> %d", pair->from->rank, pair->to->rank);
        printf("  %-16s %11s %11s %6.1f%%  %s, %s -> %s\n", ranks,
               human_count(pair->traffic.operations).text, human_size(pair->traffic.bytes).text,
               100 * share(pair->traffic.bytes, summary->shm.bytes + summary->tcp.bytes),
               pair->is_tcp ? "tcp" : "shm", printable(pair->from->host).text,
               printable(pair->to->host).text);
    }
}

static void print_sizes(const struct summary *summary)
{
    double all = 0;
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        all += summary->sizes[i].operations;
    if (all > 0)
        print_columns("Message sizes", "operations", "bytes");
    for (int i = 0; i < SIZE_CLASSES; i++) {
        char name[64];
        snprintf(name, sizeof name, "up to %s", human_size(ldexp(1, i)).text);
        if (summary->sizes[i].operations > 0)
            print_traffic(name, summary->sizes[i], share(summary->sizes[i].operations, all));
    }
}

static void print_collectives(const struct summary *summary)
{
    double ranks = summary->ranks_present;
    if (summary->collective_count > 0)
        print_heading("\n%-18s %11s %11s %11s  (means over the ranks)", "Collectives", "calls",
                      "bytes", "time");
    for (size_t i = 0; i < summary->collective_count; i++) {
        const struct collective *each = &summary->collectives[i];
        printf("  %s %11s %11s %11s\n", padded(each->kind, 16).text,
               human_count(each->calls / ranks).text, human_size(each->bytes / ranks).text,
               human_time(each->time_us / ranks * USEC).text);
    }
}

static void print_unexpected(const struct summary *summary)
{
    const struct counters *counters = &summary->counters;
    print_heading("\nUnexpected messages");
    printf("  %s came before their receives\n", human_count(counters->unexpected_messages).text);
    if (counters->unexpected_messages > 0)
        printf("  most at once: %s on rank %d; most memory: %s on rank %d\n",
               human_count(counters->unexpected_peak_messages).text, summary->peak_messages_rank,
               human_size(counters->unexpected_peak_bytes).text, summary->peak_bytes_rank);
}

static void print_fault(const struct summary *summary, const struct event *event)
{
    printf("  %s%9.3f s%s  rank %d on %s: ", colour(YELLOW),
           (event->time_ms - summary->started_ms) / 1000, colour(PLAIN), event->record->rank,
           printable(event->record->host).text);
    if (*event->rail)
        printf("%s of %s to %s: ", printable(event->kind).text, printable(event->rail).text,
               printable(event->peer_host).text);
    puts(printable(event->why).text);
}

static void print_faults(const struct summary *summary)
{
    const struct counters *counters = &summary->counters;
    size_t faults = 0;
    print_heading("\nPaths");
    printf("  failovers: %.0f, replays: %.0f (%s), lost peers: %.0f\n", counters->failovers,
           counters->replays, human_size(counters->replayed_bytes).text, counters->lost_peers);
    for (size_t i = 0; i < summary->event_count; i++)
        if (!equal(summary->events[i].kind, "up") && faults++ < FAULTS_SHOWN)
            print_fault(summary, &summary->events[i]);
    if (faults > FAULTS_SHOWN)
        printf("  and %zu more, which --html shows\n", faults - FAULTS_SHOWN);
}

static void print_item(const char *text)
{
    size_t column = (size_t)printf("  -");
    while (*text) {
        size_t length = strcspn(text, " ");
        if (column + length >= LINE_WIDTH)
            column = (size_t)printf("\n   ") - 1;
        column += (size_t)printf(" %.*s", (int)length, text);
        text += length + strspn(text + length, " ");
    }
    putchar('\n');
}

void print_summary(const struct summary *summary)
{
    print_title(summary);
    print_last_seen(summary);
    print_waiters(summary);
    print_transports(summary);
    print_rails(summary);
    print_pairs(summary);
    print_sizes(summary);
    print_collectives(summary);
    print_unexpected(summary);
    print_faults(summary);
    if (summary->advice.count > 0)
        print_heading("\nAdvice");
    for (size_t i = 0; i < summary->advice.count; i++)
        print_item(summary->advice.at[i]);
}
