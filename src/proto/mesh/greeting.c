/* Takes a connection through the handshake, and decides which session it joins. */
#include "proto/mesh/session.h"

#include "base/log.h"

#include <errno.h>
#include <stdlib.h>

enum { STRANGERS_MAX = 128 };

#define STRANGER_PATIENCE (10 * SEC)
#define CROWDED_PATIENCE_SILENT (100 * MSEC)
#define CROWDED_PATIENCE (2 * SEC)

union greeting_message {
    struct preamble preamble;
    struct hello hello;
    struct challenge challenge;
    struct sealed_introduction introduction;
};

struct greeting {
    struct hello hello;
    struct key key;
    union greeting_message in, out;
    size_t in_at, out_at, out_end;
};

static void say(struct path *path, const void *message, size_t size)
{
    struct greeting *greeting = path->greeting;
    memcpy(&greeting->out, message, size);
    greeting->out_at = 0;
    greeting->out_end = size;
}

/* Returns 0 once all of the message has gone. */
static int keep_saying(struct path *path)
{
    struct greeting *greeting = path->greeting;
    struct network *network = path->mesh->config.network;
    while (greeting->out_at < greeting->out_end) {
        struct iovec rest = {(char *)&greeting->out + greeting->out_at,
                             greeting->out_end - greeting->out_at};
        ssize_t written = network->write(network, &path->socket, &rest, 1);
        if (written < 0)
            return (int)written;
        greeting->out_at += (size_t)written;
    }
    return 0;
}

/* Returns 0 once the first `size` bytes of the message are in. Never reads beyond them. */
static int hear(struct path *path, size_t size)
{
    struct greeting *greeting = path->greeting;
    struct network *network = path->mesh->config.network;
    while (greeting->in_at < size) {
        struct iovec rest = {(char *)&greeting->in + greeting->in_at, size - greeting->in_at};
        ssize_t got = network->read(network, &path->socket, &rest, 1);
        if (got <= 0)
            return got == 0 ? -ECONNRESET : (int)got;
        greeting->in_at += (size_t)got;
    }
    return 0;
}

static void expect(struct path *path, enum path_state state)
{
    path->greeting->in_at = 0;
    path->state = state;
}

static const struct address lookup_address = {.version = WIRE_VERSION};

static bool is_lookup(const struct path *path)
{
    return id_equal(path->greeting->hello.acceptor, (struct public_id){0});
}

static void introduce(struct path *path, const struct session *session, enum verdict verdict)
{
    const struct mesh_config *config = &path->mesh->config;
    size_t interface_count = min_u64(config->interface_count, INTERFACES_MAX);
    struct introduction plain = {.address = config->address,
                                 .my_session = session ? session->number : 0,
                                 .your_session = session ? session->peer_number : 0,
                                 .link = path->local_link,
                                 .rank = config->rank,
                                 .interfaces_version = path->mesh->interfaces_version,
                                 .verdict = (uint8_t)verdict,
                                 .is_lane = path->is_lane,
                                 .interface_count = (uint8_t)interface_count};
    path->interfaces_told = plain.interfaces_version;
    memcpy(plain.host, config->host, sizeof plain.host);
    memcpy(plain.interfaces, config->interfaces, sizeof plain.interfaces);
    if (is_lookup(path) && path->dialled)
        plain = (struct introduction){.address = lookup_address};
    if (is_lookup(path))
        plain.my_session = 1;
    struct sealed_introduction sealed;
    introduction_seal(&plain, path->dialled ? ROLE_DIALLER : ROLE_ACCEPTOR, &path->greeting->key,
                      &sealed);
    say(path, &sealed, sizeof sealed);
}

static void learn(struct path *path, const struct introduction *peer)
{
    struct session *session = path->session;
    path->remote_link = path->local_link == LOOPBACK_LINK ? LOOPBACK_LINK : peer->link;
    if (session->peer_number == 0) {
        session->peer_number = peer->my_session;
        session->rank = peer->rank;
        memcpy(session->host, peer->host, sizeof session->host);
        session->peer_interfaces_version = peer->interfaces_version;
        routes_add(session, peer->interfaces, peer->interface_count);
    }
}

static void become_ready(struct path *path)
{
    memcpy(&path->id, path->greeting->hello.nonce, sizeof path->id);
    free(path->greeting);
    path->greeting = NULL;
    if (path->is_lane) {
        lanes_add(path);
        return;
    }
    dial_succeeded(path);
    dial_back_note_path(path);
    rails_add(path);
}

/* ---- The dialler ---- */

static void on_challenge(struct path *path)
{
    struct greeting *greeting = path->greeting;
    struct session *session = path->session;
    greeting->key = handshake_key(&session->address, &path->mesh->config.job_key, &greeting->hello,
                                  &greeting->in.challenge);
    if (!challenge_verify(&greeting->in.challenge, &greeting->key)) {
        dial_failed(path, ECONNABORTED, VERDICT_WRONG_KEY);
        return;
    }
    if (session->is_unclaimed && !dial_back_claim(session))
        return;
    introduce(path, session, VERDICT_WELCOME);
    expect(path, PATH_AWAITING_INTRODUCTION);
}

/* The address that was dialled goes first: behind a port forward it is the only one that works. */
static void on_lookup_answer(struct path *path, const struct address *answer)
{
    struct address address = *answer;
    struct ip ips[ADDRESS_IPS_MAX];
    size_t count = address_ips(answer, ips);
    address.port = path->session->address.port;
    address.ip_counts = 0;
    address_add_ip(&address, path->remote_ip);
    for (size_t i = 0; i < count && !ip_is_loopback(path->remote_ip); i++)
        if (!ip_equal(ips[i], path->remote_ip))
            address_add_ip(&address, ips[i]);
    path->mesh->config.events->resolved(&path->session->channel, &address);
}

static void on_answer(struct path *path, const struct introduction *peer)
{
    struct session *session = path->session;
    if (is_lookup(path)) {
        if (address_is_named(&peer->address))
            dial_failed(path, ECONNABORTED, VERDICT_NOT_WEFT);
        else
            on_lookup_answer(path, &peer->address);
        return;
    }
    bool same_session = session->peer_number == 0 || session->peer_number == peer->my_session;
    if (peer->verdict != VERDICT_WELCOME || !same_session) {
        dial_failed(path, ECONNABORTED, VERDICT_NO_SESSION);
        return;
    }
    learn(path, peer);
    become_ready(path);
    routes_update(session, peer->interfaces_version, peer->interfaces, peer->interface_count);
}

/* ---- The acceptor ---- */

static void turn_away(struct path *path, enum verdict verdict)
{
    struct mesh *mesh = path->mesh;
    uint64_t now = mesh_now(mesh);
    /* Another wire version is a fault of the installation; the rest is a network's daily noise. */
    bool worth_a_warning = verdict == VERDICT_OTHER_VERSION && now >= mesh->next_refusal_warning;
    if (worth_a_warning)
        mesh->next_refusal_warning = now + 60 * SEC;
    log_line(worth_a_warning ? LEVEL_WARN : LEVEL_DEBUG, "turned away %s, which %s",
             ip_format(path->remote_ip).text,
             verdict == VERDICT_SOMEONE_ELSE ? "asked for another process" : verdict_text(verdict));
    if (verdict == VERDICT_OTHER_VERSION || verdict == VERDICT_SOMEONE_ELSE) {
        struct preamble refusal = preamble_make(verdict);
        say(path, &refusal, sizeof refusal);
    }
    keep_saying(path);
    path_close(path);
}

static void on_hello(struct path *path)
{
    struct mesh *mesh = path->mesh;
    struct greeting *greeting = path->greeting;
    greeting->hello = greeting->in.hello;
    bool is_for_us = id_equal(greeting->hello.acceptor, mesh->id) &&
                     !id_equal(greeting->hello.dialler, mesh->id);
    if (is_lookup(path) ? !mesh->config.answers_lookups : !is_for_us) {
        turn_away(path, VERDICT_SOMEONE_ELSE);
        return;
    }
    struct challenge challenge = {.preamble = preamble_make(VERDICT_WELCOME)};
    mesh->config.network->random(mesh->config.network, challenge.nonce, NONCE_SIZE);
    greeting->key = handshake_key(is_lookup(path) ? &lookup_address : &mesh->config.address,
                                  &mesh->config.job_key, &greeting->hello, &challenge);
    challenge_sign(&challenge, &greeting->key);
    say(path, &challenge, sizeof challenge);
    expect(path, PATH_AWAITING_INTRODUCTION);
}

static struct session *admit(struct mesh *mesh, const struct address *address)
{
    struct session *session = session_open(mesh, address);
    if (session && !mesh->config.events->admit(mesh->config.context, &session->channel, address)) {
        session->channel.ops->close(&session->channel);
        return NULL;
    }
    return session;
}

static struct session *session_to_join(struct mesh *mesh, struct public_id id,
                                       const struct introduction *peer)
{
    dial_back_cancel(mesh, id);
    struct session *session = map_get(&mesh->sessions, id.words[0]);
    if (session && !id_equal(session->id, id))
        return NULL;
    if (session && session->peer_number != 0 && peer->my_session > session->peer_number) {
        /* The peer has started afresh, so it is done with the session that is open here. */
        session_end(session, session->state == SESSION_FINISHING ? 0 : ECONNRESET,
                    "it had given this process up for lost");
        session = NULL;
    }
    if (!session)
        return peer->your_session == 0 ? admit(mesh, &peer->address) : NULL;
    bool knows_ours = peer->your_session == 0 || peer->your_session == session->number;
    bool is_current = session->peer_number == 0 || session->peer_number == peer->my_session;
    return knows_ours && is_current ? session : NULL;
}

static void on_introduction(struct path *path, const struct introduction *peer)
{
    struct mesh *mesh = path->mesh;
    struct public_id id = address_id(&peer->address);
    if (is_lookup(path)) {
        introduce(path, NULL, VERDICT_WELCOME);
        keep_saying(path); /* if it does not all go, the dialler asks again */
        path_close(path);
        return;
    }
    if (!id_equal(id, path->greeting->hello.dialler) || address_is_named(&peer->address) ||
        peer->my_session == 0) {
        turn_away(path, VERDICT_NOT_WEFT);
        return;
    }
    if (peer->is_lane && (peer->your_session == 0 || !lanes_have_room(mesh))) {
        path_close(path);
        return;
    }
    path->state = PATH_ANSWERING;
    struct session *session = session_to_join(mesh, id, peer);
    if (!session) {
        introduce(path, NULL, VERDICT_NO_SESSION);
        turn_away(path, VERDICT_NO_SESSION);
        return;
    }
    mesh->stranger_count--;
    list_remove(&path->link);
    list_append(&session->paths, &path->link);
    path->session = session;
    path->is_lane = peer->is_lane;
    mesh->lanes += path->is_lane;
    learn(path, peer);
    routes_update(session, peer->interfaces_version, peer->interfaces, peer->interface_count);
    path->route = routes_find(session, path->local, path->remote_ip);
    introduce(path, session, VERDICT_WELCOME);
}

/* ---- Both ---- */

static void refuse(struct path *path, enum verdict verdict)
{
    if (path->dialled)
        dial_failed(path, ECONNABORTED, verdict);
    else
        turn_away(path, verdict);
}

/* The preamble is judged by itself, since other versions may send less or more after it. */
static int hear_opening(struct path *path)
{
    int status = hear(path, sizeof(struct preamble));
    if (status < 0)
        return status;
    enum verdict verdict = preamble_check(&path->greeting->in.preamble);
    if (verdict != VERDICT_WELCOME) {
        /* Only a sealed answer can end a session. */
        refuse(path, verdict == VERDICT_NO_SESSION ? VERDICT_NOT_WEFT : verdict);
        return 0;
    }
    status = hear(path, path->dialled ? sizeof(struct challenge) : sizeof(struct hello));
    if (status == 0)
        (path->dialled ? on_challenge : on_hello)(path);
    return status;
}

static int hear_introduction(struct path *path)
{
    struct greeting *greeting = path->greeting;
    struct introduction peer;
    int status = hear(path, sizeof greeting->in.introduction);
    if (status < 0)
        return status;
    if (introduction_open(&greeting->in.introduction, path->dialled ? ROLE_ACCEPTOR : ROLE_DIALLER,
                          &greeting->key, &peer))
        (path->dialled ? on_answer : on_introduction)(path, &peer);
    else
        refuse(path, VERDICT_WRONG_KEY);
    return 0;
}

static int step(struct path *path)
{
    int status = keep_saying(path);
    path_want_write(path, status == -EAGAIN);
    if (status < 0)
        return status;
    switch (path->state) {
    case PATH_CONNECTING:
        path->since = mesh_now(path->mesh);
        expect(path, PATH_AWAITING_CHALLENGE);
        return 0;
    case PATH_ANSWERING:
        become_ready(path);
        return 0;
    case PATH_AWAITING_INTRODUCTION:
        return hear_introduction(path);
    default:
        return hear_opening(path);
    }
}

bool greeting_continue(struct path *path)
{
    int status = 0;
    while (status == 0 && path->state < PATH_READY)
        status = step(path);
    if (status < 0 && status != -EAGAIN)
        path_failed(path, -status);
    return status != -EAGAIN;
}

int greeting_start(struct path *path)
{
    struct mesh *mesh = path->mesh;
    struct greeting *greeting = path->greeting = calloc(1, sizeof *greeting);
    if (!greeting)
        return -ENOMEM;
    path->state = path->dialled ? PATH_CONNECTING : PATH_AWAITING_HELLO;
    if (path->dialled) {
        greeting->hello = (struct hello){.preamble = preamble_make(VERDICT_WELCOME)};
        if (!address_is_named(&path->session->address)) {
            greeting->hello.dialler = mesh->id;
            greeting->hello.acceptor = path->session->id;
        }
        mesh->config.network->random(mesh->config.network, greeting->hello.nonce, NONCE_SIZE);
        memcpy(&path->id, greeting->hello.nonce, sizeof path->id);
        say(path, &greeting->hello, sizeof greeting->hello);
    }
    return 0;
}

/* ---- Strangers ---- */

bool mesh_can_accept(const struct mesh *mesh)
{
    return mesh->stranger_count < STRANGERS_MAX;
}

struct socket *mesh_accept(struct mesh *mesh, void *handle, struct ip local, struct ip remote)
{
    struct path *path = path_new(mesh);
    if (!path || greeting_start(path) < 0) {
        free(path);
        return NULL;
    }
    path->socket.handle = handle;
    path->remote_ip = remote;
    path_set_local(path, ip_equal(local, remote) ? SOURCE_OWN : interface_with_ip(mesh, local));
    list_append(&mesh->strangers, &path->link);
    mesh->stranger_count++;
    return &path->socket;
}

void mesh_evict_stranger(struct mesh *mesh)
{
    list_for_each (link, &mesh->strangers) {
        if (path_at(link)->state == PATH_AWAITING_HELLO) {
            path_close(path_at(link));
            return;
        }
    }
}

/* An introduction that was sent for a session which has since ended must not start a new one. */
void strangers_forget(struct mesh *mesh, struct public_id id)
{
    list_for_each_safe (link, &mesh->strangers) {
        struct path *path = path_at(link);
        if (path->state == PATH_AWAITING_INTRODUCTION &&
            id_equal(path->greeting->hello.dialler, id))
            path_close(path);
    }
}

void strangers_tick(struct mesh *mesh, uint64_t now)
{
    bool crowded = !mesh_can_accept(mesh);
    list_for_each_safe (link, &mesh->strangers) {
        struct path *path = path_at(link);
        uint64_t patience = !crowded                             ? STRANGER_PATIENCE
                            : path->state == PATH_AWAITING_HELLO ? CROWDED_PATIENCE_SILENT
                                                                 : CROWDED_PATIENCE;
        if (now >= path->since + patience)
            path_close(path);
    }
}
