/* What the probes show. */
#include "cli/doctor/doctor.h"
#include "cli/doctor/findings.h"

#include <errno.h>
#include <stdio.h>

static const struct finding_kind
    no_path =
        {PROBLEM, "no path between hosts",
         "mend a rail, or give the hosts a subnet or a route in common that FI_WEFT_IFACE allows."},
    dead = {PROBLEM, "dead rail",
            "check the cable, the switch and the firewalls, or exclude it with FI_WEFT_IFACE."},
    one_way = {PROBLEM, "one-way rail",
               "look for a firewall or NAT that keeps connections out. Open a range of ports, and "
               "name it in FI_WEFT_PORTS."},
    blocked = {PROBLEM, "blocked ports",
               "open them in the firewall, or set FI_WEFT_PORTS to a range that is open."},
    wrong_host =
        {PROBLEM, "something else answers at a host's address",
         "look for a duplicate address or a proxy, or exclude the rail with FI_WEFT_IFACE."},
    small_lost = {PROBLEM, "a rail connects but carries no data",
                  "look for a firewall that filters established connections, or for heavy loss."},
    large_lost = {PROBLEM, "a rail drops large packets",
                  "give both hosts, and every switch between them, the same MTU."},
    untested = {PROBLEM, "too few descriptors to try a rail",
                "raise the hard limit, 'ulimit -Hn'."},
    other_mtu = {WARNING, "MTUs differ on one network",
                 "give both hosts the same MTU. TCP gets through for now, with the smaller."},
    unusable = {
        WARNING, "a routed or bridged address leads nowhere",
        "nothing, unless it should work. Excluding it with FI_WEFT_IFACE saves weft the try."};

struct rail {
    const struct card *from, *to;
    const struct probe *probe;
    const struct probe *reverse; /* the same rail, dialled from the other end; or null */
};

static const struct visit *return_visit(const struct cluster *cluster, size_t host, size_t peer)
{
    static const struct visit none;
    for (size_t i = 0; i < cluster->visit_count; i++)
        if (cluster->visits[peer][i].peer == host)
            return &cluster->visits[peer][i];
    return &none;
}

static const struct probe *reverse_of(const struct probe *probe, const struct visit *back)
{
    for (size_t i = 0; i < back->probe_count; i++)
        if (back->probes[i].local == probe->remote && back->probes[i].remote == probe->local)
            return &back->probes[i];
    return NULL;
}

static bool carries_data(const struct visit *visit)
{
    for (size_t i = 0; i < visit->probe_count; i++) {
        const struct probe *probe = &visit->probes[i];
        if (probe->outcome == WORKS || (probe->outcome == PORTS_BLOCKED && probe->port))
            return true;
    }
    return false;
}

static void report(const struct finding_kind *kind, struct rail rail, const char *detail)
{
    const struct host_address *near = &rail.from->addresses[rail.probe->local];
    const struct host_address *far = &rail.to->addresses[rail.probe->remote];
    found(kind, "%s %s (%s) -> %s %s (%s): %s", rail.from->name, near->name,
          ip_format(near->interface.ip).text, rail.to->name, far->name,
          ip_format(far->interface.ip).text, detail);
}

static const char *answer_of(const struct probe *probe)
{
    return probe->error == ETIMEDOUT ? "no answer" : error_text(probe->error);
}

static void report_mtus(const struct finding_kind *kind, struct rail rail)
{
    char detail[64];
    snprintf(detail, sizeof detail, "MTU %u and %u", rail.from->mtus[rail.probe->local],
             rail.to->mtus[rail.probe->remote]);
    report(kind, rail, detail);
}

static void report_ports(struct rail rail)
{
    char detail[256 + PORTS_MAX * sizeof " 65535"];
    int at = snprintf(detail, sizeof detail, "%.200s at port", answer_of(rail.probe));
    for (size_t i = 0; i < rail.to->port_count; i++)
        if (rail.probe->blocked_ports >> i & 1)
            at += snprintf(detail + at, sizeof detail - at, " %u", rail.to->ports[i]);
    report(&blocked, rail, detail);
}

static void report_unreachable(struct rail rail)
{
    if (rail.reverse && rail.reverse->outcome != UNREACHABLE)
        report(&one_way, rail, answer_of(rail.probe));
    else if (rail.probe->error == ECONNREFUSED) /* so the rail itself is alive */
        report_ports(rail);
    else
        report(&dead, rail, answer_of(rail.probe));
}

static void check_rail(struct rail rail, bool has_other_path)
{
    const struct probe *probe = rail.probe;
    bool is_mirrored = rail.reverse && rail.reverse->outcome == probe->outcome &&
                       rail.reverse->error == probe->error;
    if (is_mirrored && rail.from > rail.to && probe->outcome != PORTS_BLOCKED)
        return; /* the other end has said it */
    bool never_met = probe->outcome == UNREACHABLE || probe->outcome == WRONG_HOST;
    if (probe->error == EMFILE || probe->error == ENFILE)
        report(&untested, rail, answer_of(probe));
    else if (never_met && !probe->should_work && has_other_path)
        report(&unusable, rail, answer_of(probe));
    else if (probe->outcome == UNREACHABLE)
        report_unreachable(rail);
    else if (probe->outcome == PORTS_BLOCKED)
        report_ports(rail);
    else if (probe->outcome == WRONG_HOST)
        report(&wrong_host, rail, answer_of(probe));
    else if (probe->outcome == SMALL_LOST)
        report(&small_lost, rail, answer_of(probe));
    else if (probe->outcome == LARGE_LOST)
        report_mtus(&large_lost, rail);
    else if (probe->should_work && rail.from->mtus[probe->local] != rail.to->mtus[probe->remote])
        report_mtus(&other_mtu, rail);
}

static void check_visit(const struct cluster *cluster, size_t host, const struct visit *visit)
{
    const struct card *from = &cluster->cards[host], *to = &cluster->cards[visit->peer];
    const struct visit *back = return_visit(cluster, host, visit->peer);
    bool has_path = carries_data(visit);
    if (!has_path && carries_data(back))
        found(&no_path, "from %s to %s, though there is one back", from->name, to->name);
    else if (!has_path && from < to)
        found(&no_path, "%s and %s%s", from->name, to->name,
              from->has_tcp && to->has_tcp ? "" : ": FI_WEFT_TRANSPORTS leaves out tcp");
    for (const struct probe *probe = visit->probes; probe < visit->probes + visit->probe_count;
         probe++)
        check_rail((struct rail){from, to, probe, reverse_of(probe, back)}, has_path);
}

void diagnose_rails(const struct cluster *cluster)
{
    for (size_t host = 0; host < cluster->host_count; host++)
        for (size_t i = 0; i < cluster->visit_count; i++)
            check_visit(cluster, host, &cluster->visits[host][i]);
}
