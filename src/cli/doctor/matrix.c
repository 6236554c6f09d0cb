/* The probes' figures: a matrix for each interface name, or in a large cluster a line for each. */
#include "cli/doctor/doctor.h"
#include "cli/support.h"
#include "cli/terminal.h"

#include <stdlib.h>

enum { MATRIX_HOSTS_MAX = 8, NAMES_MAX = 32, CELL = 19 };

struct sample {
    const struct card *from, *to;
    const struct probe *probe;
};

static const char *name_of(struct sample sample)
{
    return sample.from->addresses[sample.probe->local].name;
}

static double bandwidth_of(struct sample sample)
{
    return sample.probe->outcome == WORKS ? sample.probe->bytes_per_second : -1;
}

static int by_name_then_bandwidth(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;
    int order = strcmp(name_of(*a), name_of(*b));
    return order ? order
                 : (bandwidth_of(*a) > bandwidth_of(*b)) - (bandwidth_of(*a) < bandwidth_of(*b));
}

static size_t collect(const struct cluster *cluster, struct sample *samples)
{
    size_t count = 0;
    for (size_t host = 0; host < cluster->host_count; host++) {
        for (size_t v = 0; v < cluster->visit_count; v++) {
            const struct visit *visit = &cluster->visits[host][v];
            for (size_t i = 0; i < visit->probe_count; i++)
                samples[count++] = (struct sample){&cluster->cards[host],
                                                   &cluster->cards[visit->peer], &visit->probes[i]};
        }
    }
    qsort(samples, count, sizeof *samples, by_name_then_bandwidth);
    return count;
}

static void print_cell(const struct probe *probe)
{
    static const char *const failures[] = {[UNREACHABLE] = "unreachable",
                                           [PORTS_BLOCKED] = "ports blocked",
                                           [WRONG_HOST] = "wrong host",
                                           [SMALL_LOST] = "no data",
                                           [LARGE_LOST] = "large packets lost"};
    if (!probe)
        printf(" %*s", CELL, "-");
    else if (probe->outcome != WORKS)
        printf(" %s%*s%s", colour(RED), CELL, failures[probe->outcome], colour(PLAIN));
    else if (probe->bytes_per_second > 0)
        printf(" %8s %10s", human_time(probe->latency_ns).text,
               human_rate(probe->bytes_per_second).text);
    else
        printf(" %*s", CELL, "works");
}

/* Where an interface leads to several of a host's, this is the fastest. */
static const struct probe *find(const struct sample *samples, size_t count, const struct card *from,
                                const struct card *to)
{
    while (count-- > 0)
        if (samples[count].from == from && samples[count].to == to)
            return samples[count].probe;
    return NULL;
}

static void print_matrix(const struct cluster *cluster, const struct sample *samples, size_t count)
{
    const struct card *end = cluster->cards + cluster->host_count;
    printf("\n%s%-*s%s", colour(BOLD), CELL, printable(name_of(*samples)).text, colour(PLAIN));
    for (const struct card *to = cluster->cards; to < end; to++)
        printf(" %*.*s", CELL, CELL, printable(to->name).text);
    for (const struct card *from = cluster->cards; from < end; from++) {
        printf("\n  %-*.*s", CELL - 2, CELL - 2, printable(from->name).text);
        for (const struct card *to = cluster->cards; to < end; to++)
            print_cell(find(samples, count, from, to));
    }
    putchar('\n');
}

static void print_summary(const struct sample *samples, size_t count)
{
    size_t failed = 0;
    while (failed < count && samples[failed].probe->outcome != WORKS)
        failed++;
    print_heading("\n%s: %zu of %zu probes got through", printable(name_of(*samples)).text,
                  count - failed, count);
    if (failed == count)
        return;
    const char *labels[] = {"slowest", "median", "fastest"};
    size_t places[] = {failed, (failed + count) / 2, count - 1};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct sample sample = samples[places[i]];
        printf("  %-8s", labels[i]);
        print_cell(sample.probe);
        printf("  %s -> %s\n", printable(sample.from->name).text, printable(sample.to->name).text);
    }
}

void print_rails(const struct cluster *cluster)
{
    struct sample *samples =
        allocate_or_die(cluster->host_count * PEERS_MAX * RAILS_MAX, sizeof *samples);
    size_t count = collect(cluster, samples), names = 0, first = 0;
    if (cluster->host_count <= MATRIX_HOSTS_MAX)
        puts("Latency and bandwidth from each row's host to each column's, by interface:");
    else
        printf("Latency and bandwidth from each host to %zu others, by interface:\n",
               cluster->visit_count);
    for (size_t end = 0; first < count && names++ < NAMES_MAX; first = end) {
        while (end < count && equal(name_of(samples[end]), name_of(samples[first])))
            end++;
        if (cluster->host_count <= MATRIX_HOSTS_MAX)
            print_matrix(cluster, samples + first, end - first);
        else
            print_summary(samples + first, end - first);
    }
    if (first < count)
        printf("\n%zu probes of further interfaces are not shown.\n", count - first);
    free(samples);
}
