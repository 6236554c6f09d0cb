/* Finds out how many lanes a rail needs where each connection is capped, as in clouds.
 *
 * Only trying shows that. So a busy rail whose interface is well below its speed tries four lanes,
 * and four times as many while they all pay. It keeps as many as the best rate needs, and that
 * choice holds for the peer's host for a while. On a full link, lanes would only take bandwidth
 * from other ranks, so a gain counts as far as the whole interface sends more. */
#include "proto/mesh/session.h"

#include "base/log.h"

#include <stdlib.h>

#define WORTHWHILE_GAIN 1.5
#define SAMPLE_NOISE 1.125 /* by which two samples may differ by chance */

enum {
    LANES_STEP = 4,         /* two could well hash to the same member of a bond */
    SAMPLE_BYTES = 2 * MIB, /* well above a shaper's burst */
    SAMPLE_TICKS = 3,
    SAMPLE_ROUND_TRIPS = 8, /* about what slow start takes */
};

struct lane_choice {
    unsigned lanes;
    uint64_t until;
};

/* Null if memory has run out. */
static struct lane_choice *choice_for(const struct connection *rail)
{
    struct map *choices = &rail->mesh->lane_choices;
    uint64_t key = hash_u64(rail->local_link);
    for (const char *letter = rail->session->host; *letter; letter++)
        key = hash_u64(key + (unsigned char)*letter);
    struct lane_choice *choice = map_get(choices, key);
    if (!choice && (choice = calloc(1, sizeof *choice)) && map_put(choices, key, choice) < 0) {
        free(choice);
        return NULL;
    }
    return choice;
}

void lane_search_forget_hosts(struct mesh *mesh)
{
    for (size_t i = 0; i < mesh->lane_choices.capacity; i++)
        free(mesh->lane_choices.slots[i].value);
    map_clear(&mesh->lane_choices);
}

/* ---- Sampling ---- */

/* Time counts only while transfers are under way. */
static struct lane_counters read_counters(const struct connection *rail, struct lane_tally tally,
                                          uint64_t now)
{
    const struct session *session = rail->session;
    uint64_t bulk_time = session->bulk_time;
    if (session->started_sources > 0 && now > session->bulk_since)
        bulk_time += now - session->bulk_since;
    return (struct lane_counters){
        .lanes = tally.ready, .bulk_time = bulk_time, .delivered = tally.delivered};
}

static bool is_long_enough(const struct connection *rail, const struct lane_counters *end)
{
    const struct lane_counters *start = &rail->lanes.sample_start;
    return end->delivered - start->delivered >= SAMPLE_BYTES &&
           end->bulk_time - start->bulk_time >=
               SAMPLE_TICKS * tuning.tcp_tick + SAMPLE_ROUND_TRIPS * rail->health.round_trip;
}

/* Some drivers refresh their counters only every few seconds. Such a count is left out. */
static struct throughput throughput_between(const struct lane_counters *start,
                                            const struct lane_counters *end)
{
    double time = (double)(end->bulk_time - start->bulk_time);
    uint64_t own = end->delivered - start->delivered;
    bool is_counted = start->link_sent != 0 && end->link_sent >= start->link_sent + own / 2;
    uint64_t link = is_counted ? max_u64(end->link_sent - start->link_sent, own) : 0;
    return (struct throughput){(double)own / time, (double)link / time};
}

/* Returns zeros until the rate with this number of lanes has stopped rising. */
static struct throughput measure(struct connection *rail, struct lane_tally tally, bool with_link,
                                 uint64_t now)
{
    struct network *network = rail->mesh->config.network;
    struct lanes *lanes = &rail->lanes;
    const struct lane_counters *start = &lanes->sample_start;
    struct lane_counters end = read_counters(rail, tally, now);
    /* Lanes may be waiting for a long chunk that the rail took before they came up. */
    bool is_steady = tally.dialling == 0 && (tally.ready == 0 || rail->load == 0);
    bool is_valid = is_steady && start->delivered != 0 && end.lanes == start->lanes &&
                    end.delivered >= start->delivered;
    if (is_valid && !is_long_enough(rail, &end))
        return (struct throughput){0};
    if (is_steady && with_link && network->link_sent)
        end.link_sent = network->link_sent(network, rail->local_link);

    struct throughput previous = is_valid ? lanes->last_sample : (struct throughput){0};
    struct throughput sample = is_valid ? throughput_between(start, &end) : (struct throughput){0};
    lanes->sample_start = is_steady ? end : (struct lane_counters){0};
    lanes->last_sample = sample;
    if (is_valid)
        lanes->rate = sample.own;
    if (!is_valid || sample.own > previous.own * SAMPLE_NOISE)
        return (struct throughput){0};
    return sample.own > previous.own ? sample : previous;
}

/* ---- The search ---- */

static bool has_headroom(const struct connection *rail, struct throughput rate)
{
    enum { MBIT_PER_BYTE_PER_NS = 8000 };
    uint32_t speed = rail->mesh->config.interfaces[rail->local].speed;
    double used = rate.link > 0 ? rate.link : rate.own;
    return speed == 0 || used * WORTHWHILE_GAIN * MBIT_PER_BYTE_PER_NS < speed;
}

static double gain_over(struct throughput single, struct throughput rate)
{
    double added = rate.own - single.own;
    double added_to_link = rate.link > single.link * SAMPLE_NOISE ? rate.link - single.link : 0;
    if (single.link > 0 && rate.link > 0 && added_to_link < added)
        added = added_to_link;
    return 1 + added / single.own;
}

static unsigned next_step(unsigned lanes)
{
    return (unsigned)min_u64((uint64_t)lanes * LANES_STEP, tuning.lanes_max);
}

static void evaluate(struct connection *rail, struct lane_choice *choice, struct throughput rate)
{
    struct lanes *lanes = &rail->lanes;
    double gain = gain_over(lanes->single, rate);
    if (gain > lanes->best_gain)
        lanes->best_gain = gain;
    /* One to spare, for lanes that share a cap. */
    unsigned needed =
        lanes->best_gain < WORTHWHILE_GAIN ? 0 : (unsigned)(lanes->best_gain + 0.5) + 1;
    choice->lanes = (unsigned)min_u64(needed, lanes->trying);
    bool may_gain = needed >= lanes->trying && lanes->trying < tuning.lanes_max;
    lanes->trying = may_gain ? next_step(lanes->trying) : 0;
    if (!may_gain)
        log_info("lanes to %s from %s carry %.1f times what one connection does; keeping %u",
                 rail->session->host, interface_name(rail->mesh, rail->local), lanes->best_gain,
                 choice->lanes);
}

/* The choice is renewed at once, so that no other session with that host searches too. */
static void start(struct connection *rail, struct lane_choice *choice, struct throughput rate,
                  uint64_t now)
{
    *choice = (struct lane_choice){0, now + tuning.network_memory};
    rail->lanes.single = rate;
    rail->lanes.best_gain = 1;
    rail->lanes.trying = has_headroom(rail, rate) ? next_step(1) : 0;
}

/* If even the spare lane runs at the cap, something held the search's samples down. */
static bool has_too_few(const struct lanes *lanes, unsigned count, struct throughput rate)
{
    double gain = lanes->single.own > 0 ? rate.own / lanes->single.own : 0;
    return count > 1 && count < tuning.lanes_max && gain + 0.5 >= count &&
           gain > lanes->best_gain * SAMPLE_NOISE;
}

unsigned lane_search_tick(struct connection *rail, struct lane_tally tally, uint64_t now)
{
    struct lanes *lanes = &rail->lanes;
    struct lane_choice *choice = choice_for(rail);
    if (!choice)
        return 0;
    bool is_due = now >= choice->until;
    struct throughput rate = measure(rail, tally, is_due || lanes->trying, now);
    if (rate.own > 0 && lanes->trying) {
        evaluate(rail, choice, rate);
    } else if (rate.own > 0 && is_due && tally.ready <= 1) {
        start(rail, choice, rate, now);
    } else if (!is_due && tally.ready == choice->lanes && has_too_few(lanes, tally.ready, rate)) {
        lanes->best_gain = rate.own / lanes->single.own;
        lanes->trying = next_step(tally.ready);
    }
    if (lanes->trying)
        return lanes->trying;
    return now < choice->until ? choice->lanes : 0;
}

/* A search that is under way goes on with the next bulk data. */
void lane_search_pause(struct connection *rail)
{
    rail->lanes.sample_start = (struct lane_counters){0};
}
