/* Takes a connection through the handshake, and decides which session it joins. */
#include "proto/mesh/session.h"

#include "base/log.h"

#include <errno.h>
#include <stdlib.h>

enum { UNAUTHENTICATED_MAX = 128 };

union handshake_message {
    struct preamble preamble;
    struct hello hello;
    struct challenge challenge;
    struct encrypted_hello encrypted_hello;
    struct encrypted_challenge encrypted_challenge;
    struct sealed_introduction introduction;
};

struct handshake {
    struct hello hello;
    struct key key;     /* without encryption */
    struct noise noise; /* with it */
    union handshake_message in, out;
    size_t in_at, out_at, out_end;
};

static void queue_message(struct connection *connection, const void *message, size_t size)
{
    struct handshake *handshake = connection->handshake;
    memcpy(&handshake->out, message, size);
    handshake->out_at = 0;
    handshake->out_end = size;
}

/* Returns 0 once all of the message has gone. */
static int send_queued(struct connection *connection)
{
    struct handshake *handshake = connection->handshake;
    struct network *network = connection->mesh->config.network;
    while (handshake->out_at < handshake->out_end) {
        struct iovec rest = {(char *)&handshake->out + handshake->out_at,
                             handshake->out_end - handshake->out_at};
        ssize_t written = network->write(network, &connection->socket, &rest, 1);
        if (written < 0)
            return (int)written;
        handshake->out_at += (size_t)written;
    }
    return 0;
}

/* Returns 0 once the first `size` bytes of the message are in. Never reads beyond them. */
static int receive_message(struct connection *connection, size_t size)
{
    struct handshake *handshake = connection->handshake;
    struct network *network = connection->mesh->config.network;
    while (handshake->in_at < size) {
        struct iovec rest = {(char *)&handshake->in + handshake->in_at, size - handshake->in_at};
        ssize_t got = network->read(network, &connection->socket, &rest, 1);
        if (got <= 0)
            return got == 0 ? -ECONNRESET : (int)got;
        handshake->in_at += (size_t)got;
    }
    return 0;
}

static void expect(struct connection *connection, enum connection_state state)
{
    connection->handshake->in_at = 0;
    connection->state = state;
}

static const struct address lookup_address = {.version = WIRE_VERSION};

static bool is_lookup(const struct connection *connection)
{
    return id_equal(connection->handshake->hello.acceptor, (struct public_id){0});
}

static void introduce(struct connection *connection, const struct session *session,
                      enum verdict verdict)
{
    const struct mesh_config *config = &connection->mesh->config;
    size_t interface_count = min_u64(config->interface_count, INTERFACES_MAX);
    struct introduction plain = {.address = config->address,
                                 .my_session = session ? session->number : 0,
                                 .your_session = session ? session->peer_number : 0,
                                 .link = connection->local_link,
                                 .rank = config->rank,
                                 .interfaces_version = connection->mesh->interfaces_version,
                                 .verdict = (uint8_t)verdict,
                                 .is_lane = connection->is_lane,
                                 .interface_count = (uint8_t)interface_count};
    connection->interfaces_told = plain.interfaces_version;
    memcpy(plain.host, config->host, sizeof plain.host);
    memcpy(plain.interfaces, config->interfaces, sizeof plain.interfaces);
    if (is_lookup(connection) && connection->dialled)
        plain = (struct introduction){.address = lookup_address};
    if (is_lookup(connection))
        plain.my_session = 1;
    struct sealed_introduction sealed;
    if (!connection->encryption)
        introduction_seal(&plain, connection->dialled ? ROLE_DIALLER : ROLE_ACCEPTOR,
                          &connection->handshake->key, &sealed);
    else if (!cipher_seal(&connection->encryption->ciphers.sending, (struct iovec){0},
                          &(struct iovec){&plain, sizeof plain}, 1, &sealed))
        memset(&sealed, 0, sizeof sealed); /* which the peer will refuse */
    queue_message(connection, &sealed, sizeof sealed);
}

static bool open_introduction(struct connection *connection, struct introduction *peer)
{
    const struct sealed_introduction *sealed = &connection->handshake->in.introduction;
    if (!connection->encryption)
        return introduction_open(sealed, connection->dialled ? ROLE_ACCEPTOR : ROLE_DIALLER,
                                 &connection->handshake->key, peer);
    return cipher_open(&connection->encryption->ciphers.receiving, (struct iovec){0}, sealed,
                       sizeof *sealed, peer) &&
           introduction_is_well_formed(peer);
}

static void start_noise(struct connection *connection, const struct address *acceptor)
{
    struct handshake *handshake = connection->handshake;
    const struct mesh_config *config = &connection->mesh->config;
    struct key secrets[2] = {admission_key(acceptor, &config->job_key)};
    config->network->random(config->network, &secrets[1], sizeof *secrets);
    noise_init(&handshake->noise, handshake->hello.preamble.cipher,
               (struct iovec){&handshake->hello, sizeof handshake->hello}, &secrets[0],
               &secrets[1]);
    explicit_bzero(secrets, sizeof secrets);
}

static void adopt_introduction(struct connection *connection, const struct introduction *peer)
{
    struct session *session = connection->session;
    connection->remote_link = connection->local_link == LOOPBACK_LINK ? LOOPBACK_LINK : peer->link;
    if (session->peer_number == 0) {
        session->peer_number = peer->my_session;
        session->rank = peer->rank;
        memcpy(session->host, peer->host, sizeof session->host);
        session->peer_interfaces_version = peer->interfaces_version;
        routes_add(session, peer->interfaces, peer->interface_count);
    }
}

static void become_ready(struct connection *connection)
{
    memcpy(&connection->id, connection->handshake->hello.nonce, sizeof connection->id);
    handshake_end(connection);
    if (connection->is_lane) {
        lanes_add(connection);
        return;
    }
    dial_succeeded(connection);
    dial_back_note_connection(connection);
    rails_add(connection);
}

/* ---- The dialler ---- */

/* A peer that has once proved itself has the key, so with encryption this is damage on the way. */
static void give_up_dial(struct connection *connection, enum verdict verdict)
{
    bool is_damage = connection->mesh->config.cipher && connection->session->peer_number != 0 &&
                     (verdict_error(verdict) == EACCES || verdict == VERDICT_OTHER_VERSION);
    dial_failed(connection, is_damage ? EBADMSG : ECONNABORTED, verdict);
}

static bool accept_challenge(struct connection *connection)
{
    struct handshake *handshake = connection->handshake;
    const struct mesh_config *config = &connection->mesh->config;
    if (config->cipher)
        return noise_conclude(&handshake->noise, &handshake->in.encrypted_challenge.noise,
                              &connection->encryption->ciphers);
    handshake->key = handshake_key(&connection->session->address, &config->job_key,
                                   &handshake->hello, &handshake->in.challenge);
    return challenge_verify(&handshake->in.challenge, &handshake->key);
}

static void on_challenge(struct connection *connection)
{
    struct session *session = connection->session;
    if (!accept_challenge(connection)) {
        give_up_dial(connection, VERDICT_WRONG_KEY);
        return;
    }
    if (session->is_unclaimed && !dial_back_claim(session))
        return;
    introduce(connection, session, VERDICT_WELCOME);
    expect(connection, CONNECTION_AWAITING_INTRODUCTION);
}

/* The address that was dialled goes first: behind a port forward it is the only one that works. */
static void on_lookup_answer(struct connection *connection, const struct address *answer)
{
    struct address address = *answer;
    struct ip ips[ADDRESS_IPS_MAX];
    size_t count = address_ips(answer, ips);
    address.port = connection->session->address.port;
    address.ip_counts = 0;
    address_add_ip(&address, connection->remote_ip);
    for (size_t i = 0; i < count && !ip_is_loopback(connection->remote_ip); i++)
        if (!ip_equal(ips[i], connection->remote_ip))
            address_add_ip(&address, ips[i]);
    connection->mesh->config.events->resolved(&connection->session->channel, &address);
}

static void on_answer(struct connection *connection, const struct introduction *peer)
{
    struct session *session = connection->session;
    if (is_lookup(connection)) {
        if (address_is_named(&peer->address))
            dial_failed(connection, ECONNABORTED, VERDICT_NOT_WEFT);
        else
            on_lookup_answer(connection, &peer->address);
        return;
    }
    bool same_session = session->peer_number == 0 || session->peer_number == peer->my_session;
    if (peer->verdict != VERDICT_WELCOME || !same_session) {
        dial_failed(connection, ECONNABORTED, VERDICT_NO_SESSION);
        return;
    }
    adopt_introduction(connection, peer);
    become_ready(connection);
    routes_update(session, peer->interfaces_version, peer->interfaces, peer->interface_count);
}

/* ---- The acceptor ---- */

static void reject(struct connection *connection, enum verdict verdict)
{
    struct mesh *mesh = connection->mesh;
    uint64_t now = mesh_now(mesh);
    /* These are faults of the installation; the rest is a network's daily noise. */
    bool is_mismatch = verdict == VERDICT_ENCRYPTS || verdict == VERDICT_IN_THE_CLEAR;
    bool worth_a_warning =
        (verdict == VERDICT_OTHER_VERSION || is_mismatch) && now >= mesh->next_refusal_warning;
    if (worth_a_warning)
        mesh->next_refusal_warning = now + 60 * SEC;
    log_line(worth_a_warning ? LEVEL_WARN : LEVEL_DEBUG, "turned away %s, which %s",
             ip_format(connection->remote_ip).text,
             verdict == VERDICT_SOMEONE_ELSE ? "asked for another process" : verdict_text(verdict));
    if (is_mismatch) /* as the caller sees it */
        verdict = mesh->config.cipher ? VERDICT_ENCRYPTS : VERDICT_IN_THE_CLEAR;
    if (connection->state == CONNECTION_AWAITING_HELLO && verdict != VERDICT_NOT_WEFT) {
        struct preamble refusal = preamble_make(verdict);
        queue_message(connection, &refusal, sizeof refusal);
    }
    send_queued(connection);
    connection_close(connection);
}

static bool challenge(struct connection *connection, const struct address *self)
{
    struct handshake *handshake = connection->handshake;
    const struct mesh_config *config = &connection->mesh->config;
    if (config->cipher) {
        struct encrypted_challenge answer = {.preamble = preamble_make(VERDICT_WELCOME)};
        start_noise(connection, self);
        if (!noise_respond(&handshake->noise, &handshake->in.encrypted_hello.noise, &answer.noise,
                           &connection->encryption->ciphers))
            return false;
        queue_message(connection, &answer, sizeof answer);
        return true;
    }
    struct challenge answer = {.preamble = preamble_make(VERDICT_WELCOME)};
    config->network->random(config->network, answer.nonce, NONCE_SIZE);
    handshake->key = handshake_key(self, &config->job_key, &handshake->hello, &answer);
    challenge_sign(&answer, &handshake->key);
    queue_message(connection, &answer, sizeof answer);
    return true;
}

static void on_hello(struct connection *connection)
{
    struct mesh *mesh = connection->mesh;
    struct handshake *handshake = connection->handshake;
    handshake->hello = handshake->in.hello;
    bool is_for_us = id_equal(handshake->hello.acceptor, mesh->id) &&
                     !id_equal(handshake->hello.dialler, mesh->id);
    if (is_lookup(connection) ? !mesh->config.answers_lookups : !is_for_us)
        reject(connection, VERDICT_SOMEONE_ELSE);
    else if (handshake->hello.preamble.cipher >= CIPHER_KINDS)
        reject(connection, VERDICT_NOT_WEFT);
    else if (!handshake->hello.preamble.cipher != !mesh->config.cipher)
        reject(connection, mesh->config.cipher ? VERDICT_IN_THE_CLEAR : VERDICT_ENCRYPTS);
    else if (!challenge(connection,
                        is_lookup(connection) ? &lookup_address : &mesh->config.address))
        reject(connection, VERDICT_WRONG_KEY);
    else
        expect(connection, CONNECTION_AWAITING_INTRODUCTION);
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

/* The peer may be calling because the other rails have died unnoticed. An ACK on each shows that.
 */
static void shun(struct connection *connection)
{
    struct session *session = connection->session;
    list_for_each (link, &session->connections)
        if (is_working_rail(connection_at(link)))
            connection_at(link)->ack_due = true;
    connection_close(connection);
    session_urge(&session->channel);
}

static void on_introduction(struct connection *connection, const struct introduction *peer)
{
    struct mesh *mesh = connection->mesh;
    struct public_id id = address_id(&peer->address);
    if (is_lookup(connection)) {
        introduce(connection, NULL, VERDICT_WELCOME);
        send_queued(connection); /* if it does not all go, the dialler asks again */
        connection_close(connection);
        return;
    }
    if (!id_equal(id, connection->handshake->hello.dialler) || address_is_named(&peer->address) ||
        peer->my_session == 0) {
        reject(connection, VERDICT_NOT_WEFT);
        return;
    }
    if (peer->is_lane && (peer->your_session == 0 || !lanes_have_room(mesh))) {
        connection_close(connection);
        return;
    }
    connection->state = CONNECTION_ANSWERING;
    struct session *session = session_to_join(mesh, id, peer);
    if (!session) {
        introduce(connection, NULL, VERDICT_NO_SESSION);
        reject(connection, VERDICT_NO_SESSION);
        return;
    }
    mesh->unauthenticated_count--;
    list_remove(&connection->link);
    list_append(&session->connections, &connection->link);
    connection->session = session;
    connection->is_lane = peer->is_lane;
    mesh->lanes += connection->is_lane;
    adopt_introduction(connection, peer);
    routes_update(session, peer->interfaces_version, peer->interfaces, peer->interface_count);
    connection->route = routes_find(session, connection->local, connection->remote_ip);
    if (connection->route != NO_ROUTE &&
        route_is_shunned(session, &session->routes[connection->route]))
        shun(connection);
    else
        introduce(connection, session, VERDICT_WELCOME);
}

/* ---- Both ---- */

static void refuse(struct connection *connection, enum verdict verdict)
{
    if (connection->dialled)
        give_up_dial(connection, verdict);
    else
        reject(connection, verdict);
}

/* A hello is read whole even if it is then refused, or a reset could overtake the refusal. */
static size_t size_of_opening(const struct connection *connection)
{
    if (connection->dialled)
        return connection->encryption ? sizeof(struct encrypted_challenge)
                                      : sizeof(struct challenge);
    return connection->handshake->in.preamble.cipher ? sizeof(struct encrypted_hello)
                                                     : sizeof(struct hello);
}

/* The preamble is judged by itself, since other versions may send less or more after it. */
static int receive_opening(struct connection *connection)
{
    int status = receive_message(connection, sizeof(struct preamble));
    if (status < 0)
        return status;
    enum verdict verdict = preamble_check(&connection->handshake->in.preamble);
    if (verdict != VERDICT_WELCOME) {
        /* Only a sealed answer can end a session. */
        refuse(connection, verdict == VERDICT_NO_SESSION ? VERDICT_NOT_WEFT : verdict);
        return 0;
    }
    status = receive_message(connection, size_of_opening(connection));
    if (status == 0)
        (connection->dialled ? on_challenge : on_hello)(connection);
    return status;
}

static int receive_introduction(struct connection *connection)
{
    struct introduction peer;
    int status = receive_message(connection, sizeof connection->handshake->in.introduction);
    if (status < 0)
        return status;
    if (open_introduction(connection, &peer))
        (connection->dialled ? on_answer : on_introduction)(connection, &peer);
    else
        refuse(connection, VERDICT_WRONG_KEY);
    return 0;
}

static int step(struct connection *connection)
{
    int status = send_queued(connection);
    connection_want_write(connection, status == -EAGAIN);
    if (status < 0)
        return status;
    switch (connection->state) {
    case CONNECTION_CONNECTING:
        connection->since = mesh_now(connection->mesh);
        expect(connection, CONNECTION_AWAITING_CHALLENGE);
        return 0;
    case CONNECTION_ANSWERING:
        become_ready(connection);
        return 0;
    case CONNECTION_AWAITING_INTRODUCTION:
        return receive_introduction(connection);
    default:
        return receive_opening(connection);
    }
}

bool handshake_continue(struct connection *connection)
{
    int status = 0;
    while (status == 0 && connection->state < CONNECTION_READY)
        status = step(connection);
    if (status < 0 && status != -EAGAIN)
        connection_failed(connection, -status);
    return status != -EAGAIN;
}

static bool say_hello(struct connection *connection)
{
    struct mesh *mesh = connection->mesh;
    struct handshake *handshake = connection->handshake;
    struct hello *hello = &handshake->hello;
    *hello = (struct hello){.preamble = preamble_make(VERDICT_WELCOME)};
    hello->preamble.cipher = (uint8_t)mesh->config.cipher;
    if (!address_is_named(&connection->session->address)) {
        hello->dialler = mesh->id;
        hello->acceptor = connection->session->id;
    }
    mesh->config.network->random(mesh->config.network, hello->nonce, NONCE_SIZE);
    memcpy(&connection->id, hello->nonce, sizeof connection->id);
    struct encrypted_hello message = {.hello = *hello};
    if (mesh->config.cipher) {
        start_noise(connection, &connection->session->address);
        if (!noise_initiate(&handshake->noise, &message.noise))
            return false;
    }
    queue_message(connection, &message, mesh->config.cipher ? sizeof message : sizeof *hello);
    return true;
}

int handshake_start(struct connection *connection)
{
    connection->state = connection->dialled ? CONNECTION_CONNECTING : CONNECTION_AWAITING_HELLO;
    bool is_ready =
        (connection->handshake = calloc(1, sizeof *connection->handshake)) &&
        (!connection->mesh->config.cipher || (connection->encryption = encryption_new())) &&
        (!connection->dialled || say_hello(connection));
    return is_ready ? 0 : -ENOMEM;
}

void handshake_end(struct connection *connection)
{
    if (connection->handshake)
        explicit_bzero(connection->handshake, sizeof *connection->handshake);
    free(connection->handshake);
    connection->handshake = NULL;
}

/* ---- Unauthenticated connections ---- */

bool mesh_can_accept(const struct mesh *mesh)
{
    return mesh->unauthenticated_count < UNAUTHENTICATED_MAX;
}

struct socket *mesh_accept(struct mesh *mesh, void *handle, struct ip local, struct ip remote)
{
    struct connection *connection = connection_new(mesh);
    if (!connection || handshake_start(connection) < 0) {
        connection_discard(connection);
        return NULL;
    }
    connection->socket.handle = handle;
    connection->remote_ip = remote;
    connection_set_local(connection,
                         ip_equal(local, remote) ? SOURCE_OWN : interface_with_ip(mesh, local));
    list_append(&mesh->unauthenticated, &connection->link);
    mesh->unauthenticated_count++;
    return &connection->socket;
}

void mesh_evict_unauthenticated(struct mesh *mesh)
{
    list_for_each (link, &mesh->unauthenticated) {
        if (connection_at(link)->state == CONNECTION_AWAITING_HELLO) {
            connection_close(connection_at(link));
            return;
        }
    }
}

/* An introduction that was sent for a session which has since ended must not start a new one. */
void unauthenticated_forget(struct mesh *mesh, struct public_id id)
{
    list_for_each_safe (link, &mesh->unauthenticated) {
        struct connection *connection = connection_at(link);
        if (connection->state == CONNECTION_AWAITING_INTRODUCTION &&
            id_equal(connection->handshake->hello.dialler, id))
            connection_close(connection);
    }
}

void unauthenticated_tick(struct mesh *mesh, uint64_t now)
{
    bool crowded = !mesh_can_accept(mesh);
    list_for_each_safe (link, &mesh->unauthenticated) {
        struct connection *connection = connection_at(link);
        uint64_t timeout = !crowded ? tuning.handshake_timeout
                           : connection->state == CONNECTION_AWAITING_HELLO
                               ? tuning.handshake_timeout / 100
                               : tuning.dial_timeout;
        if (now >= connection->since + timeout)
            connection_close(connection);
    }
}
