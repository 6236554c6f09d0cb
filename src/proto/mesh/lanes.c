/* Lanes: further connections on a rail, which take over this side's chunks from it.
 *
 * One opens when frames have waited behind chunks. Several open where they carry more than one
 * does (lane_search.c). They close when idle, and with their rail. */
#include "proto/mesh/session.h"

/* A worker with more than a few busy peers fills its link anyway. */
bool lanes_have_room(const struct mesh *mesh)
{
    return mesh->lanes < 4 * tuning.lanes_max && !descriptors_are_short(mesh);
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

/* Only a damaged lane is reported. If the link has failed, an ACK on the rail will show that. */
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

static struct lane_tally count_lanes(const struct connection *rail)
{
    struct lane_tally tally = {.delivered = rail->health.delivered};
    list_for_each (link, &rail->session->connections) {
        const struct connection *lane = connection_at(link);
        if (!serves(lane, rail))
            continue;
        ++*(lane->state == CONNECTION_READY ? &tally.ready : &tally.dialling);
        tally.delivered += lane->state == CONNECTION_READY ? lane->health.delivered : 0;
    }
    return tally;
}

void lanes_note_frames(const struct connection *rail)
{
    struct session *session = rail->session;
    size_t ahead = rail->load;
    list_for_each (link, &session->connections)
        ahead += serves(connection_at(link), rail) ? connection_at(link)->load : 0;
    session->bulk_ahead = max_u64(session->bulk_ahead, ahead);
}

/* Or would be, if it were not for the lanes. */
static bool frames_are_blocked(const struct connection *rail)
{
    const struct session *session = rail->session;
    size_t ahead = session->bulk_ahead;
    if (session->replay.end != session->pushed_end && !list_empty(&rail->out.staged))
        ahead = rail->load; /* frames are waiting even to be written */
    double rate = rail->lanes.rate;
    return rail == session->ordered && rate > 0 && ahead >= tuning.bulk_min &&
           (double)min_u64(ahead, STAGED_BYTES) / rate >= (double)tuning.queueing_max;
}

static unsigned lanes_wanted(struct connection *rail, struct lane_tally tally, uint64_t now)
{
    struct lanes *lanes = &rail->lanes;
    if (now >= rail->session->lanes_wanted_until || rail->route == NO_ROUTE || rail->local < 0 ||
        descriptors_are_short(rail->mesh)) {

        lane_search_pause(rail);
        return 0;
    }
    unsigned for_throughput = lane_search_tick(rail, tally, now);
    if (frames_are_blocked(rail))
        lanes->shared_until = now + tuning.bulk_linger;
    return (unsigned)max_u64(for_throughput, now < lanes->shared_until);
}

static void adjust(struct connection *rail, uint64_t now)
{
    struct session *session = rail->session;
    struct lane_tally tally = count_lanes(rail);
    unsigned count = tally.ready + tally.dialling;
    unsigned wanted = lanes_wanted(rail, tally, now);
    for (; count < wanted && now >= rail->lanes.retry_at && lanes_have_room(rail->mesh); count++)
        if (dial_route(session, &session->routes[rail->route], DIAL_LANE) < 0)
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

    /* Without its rail a lane is not waited for: the far kernel may have acknowledged chunks that
     * the peer will never read, and then nothing would show that it is dead. */
    list_for_each_safe (link, &session->connections) {
        struct connection *lane = connection_at(link);
        if (!lane->is_lane)
            continue;
        if (lane->suspect || !rail_of(lane))
            lanes_remove(lane);
        else if (lane->is_draining && lane->load == 0)
            connection_close(lane);
        else
            busy |= lane->dialled;
    }
    return busy;
}
