/* Lanes: further connections on a rail, which take over this side's chunks from it.
 *
 * One opens when frames have waited behind chunks. Several open where they carry more than one
 * does, as in clouds that cap each connection. Only trying shows that, so a rail that is busy, and
 * well below its interface's speed, tries four lanes and then sixteen. It keeps as many as the best
 * rate needs, and that choice holds for that host for a while. Idle lanes close. */
#include "proto/mesh/session.h"

#include "base/log.h"

#include <stdlib.h>

#define WORTHWHILE_GAIN 1.5 /* more than two samples differ by chance */

enum {
    LANES_STEP = 4,         /* two could well hash to the same member of a bond */
    SAMPLE_BYTES = 2 * MIB, /* well above a shaper's burst */
    SAMPLE_ROUND_TRIPS = 8, /* about what slow start takes */
};

struct lane_choice {
    unsigned lanes;
    uint64_t until;
};

struct tally {
    unsigned ready, dialling;
    uint64_t delivered; /* by the rail and its lanes */
};

bool lanes_have_room(const struct mesh *mesh)
{
    return mesh->lanes < 4 * tuning.lanes_max;
}

static bool is_beside(const struct connection *lane, const struct connection *rail)
{
    return lane->is_lane && lane->local_link == rail->local_link &&
           lane->remote_link == rail->remote_link;
}

static bool serves(const struct connection *lane, const struct connection *rail)
{
    return is_beside(lane, rail) && lane->dialled && !lane->is_draining;
}

static struct connection *rail_of(const struct connection *lane)
{
    list_for_each (link, &lane->session->connections)
        if (is_working_rail(connection_at(link)) && is_beside(lane, connection_at(link)))
            return connection_at(link);
    return NULL;
}

void lanes_add(struct connection *lane)
{
    struct session *session = lane->session;
    const struct connection *rail = rail_of(lane);
    lane->state = CONNECTION_READY;
    lane->traffic = rail ? rail->traffic : NULL;
    ++*(lane->dialled ? &session->lanes_out : &session->lanes_in);
    connection_check(lane);
    stripe_start_sharing(session);
    session_urge(&session->channel);
    session_schedule_tick(session);
}

/* It is no fault of the session's. If the link has failed, a word on the rail will show that. */
void lanes_remove(struct connection *lane)
{
    struct session *session = lane->session;
    struct connection *rail = lane->dialled ? rail_of(lane) : NULL;
    if (rail) {
        rail->lanes.retry_at = mesh_now(lane->mesh) + tuning.bulk_linger;
        rail->ack_due = true;
    }
    connection_close(lane);
    session_urge(&session->channel);
}

bool lanes_carry_chunks(const struct connection *rail)
{
    if (rail->session->lanes_out == 0)
        return false;
    list_for_each (link, &rail->session->connections)
        if (serves(connection_at(link), rail) && connection_works(connection_at(link)))
            return true;
    return false;
}

/* As stripe_rate(), of whichever carries the rail's chunks. */
double lanes_rate(const struct connection *rail)
{
    double sum = 0;
    list_for_each (link, &rail->session->connections)
        if (serves(connection_at(link), rail))
            sum += stripe_rate(connection_at(link));
    return sum > 0 ? sum : stripe_rate(rail);
}

void lanes_source_started(struct session *session)
{
    uint64_t now = mesh_now(session->mesh);
    if (session->started_sources++ == 0)
        session->bulk_since = now;
    if (session->bulk_waiting >= tuning.bulk_min)
        session->lanes_wanted_until = now + tuning.bulk_linger;
}

void lanes_source_closed(struct session *session)
{
    if (--session->started_sources == 0)
        session->bulk_time += mesh_now(session->mesh) - session->bulk_since;
}

/* ---- What is known of each host ---- */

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

void lanes_forget_hosts(struct mesh *mesh)
{
    for (size_t i = 0; i < mesh->lane_choices.capacity; i++)
        free(mesh->lane_choices.slots[i].value);
    map_clear(&mesh->lane_choices);
}

/* ---- The search ---- */

static struct tally count_lanes(const struct connection *rail)
{
    struct tally tally = {.delivered = rail->health.delivered};
    list_for_each (link, &rail->session->connections) {
        const struct connection *lane = connection_at(link);
        if (!serves(lane, rail))
            continue;
        ++*(lane->state == CONNECTION_READY ? &tally.ready : &tally.dialling);
        tally.delivered += lane->state == CONNECTION_READY ? lane->health.delivered : 0;
    }
    return tally;
}

/* Returns the rail's rate when a sample ends, and otherwise 0. The first sample with a number of
 * lanes may still be in slow start, so it only sets a floor for the second. */
static double take_sample(struct connection *rail, struct tally tally, uint64_t now)
{
    const struct session *session = rail->session;
    struct lanes *lanes = &rail->lanes;
    uint64_t bulk_time = session->bulk_time;
    if (session->started_sources > 0 && now > session->bulk_since)
        bulk_time += now - session->bulk_since;
    uint64_t time = bulk_time - lanes->sample.bulk_time;
    uint64_t bytes = tally.delivered - lanes->sample.delivered;
    bool is_valid = tally.ready == lanes->sample.lanes && tally.dialling == 0 &&
                    lanes->sample.delivered != 0 && tally.delivered >= lanes->sample.delivered;
    if (is_valid && (bytes < SAMPLE_BYTES ||
                     time < 3 * tuning.tcp_tick + SAMPLE_ROUND_TRIPS * rail->health.round_trip))
        return 0;

    double rate = is_valid ? (double)bytes / (double)time : 0;
    double previous = is_valid ? lanes->sample.previous_rate : 0;
    lanes->sample.lanes = tally.ready;
    lanes->sample.bulk_time = bulk_time;
    lanes->sample.delivered = tally.delivered;
    lanes->sample.previous_rate = rate;
    if (previous == 0)
        return 0;
    return rate > previous ? rate : previous;
}

static bool has_headroom(const struct connection *rail, double rate)
{
    enum { MBIT_PER_BYTE_PER_NS = 8000 };
    uint32_t speed = rail->mesh->config.interfaces[rail->local].speed;
    return speed == 0 || rate * WORTHWHILE_GAIN * MBIT_PER_BYTE_PER_NS < speed;
}

static void evaluate_sample(struct connection *rail, struct lane_choice *choice, double rate,
                            uint64_t now)
{
    struct lanes *lanes = &rail->lanes;
    if (rate > lanes->best_rate)
        lanes->best_rate = rate;
    double gain = lanes->best_rate / lanes->single_rate;
    /* One to spare, for lanes that share a cap. */
    unsigned needed = gain < WORTHWHILE_GAIN ? 0 : (unsigned)(gain + 0.5) + 1;
    *choice =
        (struct lane_choice){(unsigned)min_u64(needed, lanes->trying), now + tuning.network_memory};
    bool may_gain = needed >= lanes->trying && lanes->trying < tuning.lanes_max;
    lanes->trying =
        may_gain ? (unsigned)min_u64((uint64_t)lanes->trying * LANES_STEP, tuning.lanes_max) : 0;
    if (!may_gain)
        log_info("lanes to %s from %s carry %.1f times what one connection does; keeping %u",
                 rail->session->host, interface_name(rail->mesh, rail->local), gain, choice->lanes);
}

static void note_blocked_frames(struct connection *rail)
{
    const struct session *session = rail->session;
    double rate = rail->lanes.sample.previous_rate;
    size_t ahead = session->bulk_ahead;
    if (session->replay.end != session->pushed_end && !list_empty(&rail->out.staged))
        ahead = rail->load; /* frames are waiting even to be written */
    if (rail == session->ordered && rate > 0 &&
        (double)min_u64(ahead, STAGED_BYTES) / rate >= (double)tuning.queueing_max)
        rail->lanes.has_blocked_frames = true;
}

static unsigned lanes_wanted(struct connection *rail, struct tally tally, uint64_t now)
{
    struct lanes *lanes = &rail->lanes;
    bool is_busy = now < rail->session->lanes_wanted_until;
    struct lane_choice *choice =
        is_busy && rail->route != NO_ROUTE && rail->local >= 0 ? choice_for(rail) : NULL;
    if (!choice) {
        lanes->has_blocked_frames = false;
        lanes->sample.delivered = 0;
        return 0;
    }
    double rate = take_sample(rail, tally, now);
    note_blocked_frames(rail);
    if (rate > 0 && lanes->trying) {
        evaluate_sample(rail, choice, rate, now);
    } else if (rate > 0 && now >= choice->until && tally.ready <= 1 && has_headroom(rail, rate)) {
        *choice = (struct lane_choice){
            0, now + tuning.network_memory}; /* so that no other session searches */
        lanes->trying = (unsigned)min_u64(LANES_STEP, tuning.lanes_max);
        lanes->single_rate = lanes->best_rate = rate;
    }
    if (lanes->trying)
        return lanes->trying;
    return (unsigned)max_u64(now < choice->until ? choice->lanes : 0, lanes->has_blocked_frames);
}

static void adjust(struct connection *rail, uint64_t now)
{
    struct session *session = rail->session;
    struct tally tally = count_lanes(rail);
    unsigned count = tally.ready + tally.dialling;
    unsigned wanted = lanes_wanted(rail, tally, now);
    for (; count < wanted && now >= rail->lanes.retry_at && lanes_have_room(rail->mesh); count++)
        if (dial_route(session, &session->routes[rail->route], true) < 0)
            rail->lanes.retry_at = now + tuning.bulk_linger;
    for (struct list *link = session->connections.prev;
         count > wanted && link != &session->connections; link = link->prev) {
        if (serves(connection_at(link), rail)) {
            connection_at(link)->is_draining = true;
            session_urge(&session->channel); /* the rail may have to take over */
            count--;
        }
    }
}

bool lanes_tick(struct session *session, uint64_t now)
{
    bool busy = false;
    if (session_has_bulk(session) && now < session->lanes_wanted_until)
        session->lanes_wanted_until = now + tuning.bulk_linger;
    list_for_each (link, &session->connections)
        if (is_working_rail(connection_at(link)))
            adjust(connection_at(link), now);
    session->bulk_ahead = 0;

    list_for_each_safe (link, &session->connections) {
        struct connection *lane = connection_at(link);
        if (!lane->is_lane)
            continue;
        lane->is_draining |= lane->dialled && !rail_of(lane);
        if (lane->suspect)
            lanes_remove(lane);
        else if (lane->is_draining && lane->load == 0)
            connection_close(lane);
        else
            busy |= lane->dialled;
    }
    return busy;
}
