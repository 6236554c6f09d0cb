#include "rig.h"

#include "base/clock.h"
#include "engine/peer.h"

#include <errno.h>

struct rig rig;

static const struct key no_key;

static struct interface interface_of(uint8_t host)
{
    return (struct interface){
        .ip = ip_from_v4((uint8_t[]){10, 0, 0, host}), .link = 1, .prefix = IP_BITS - 8};
}

static struct address address_of(uint8_t host)
{
    struct address address = {.version = WIRE_VERSION, .port = 1, .token = {host}};
    address_add_ip(&address, interface_of(host).ip);
    return address;
}

static int fake_dial(struct network *network, struct socket *socket, const struct interface *from,
                     struct ip to, uint16_t port)
{
    (void)network, (void)from, (void)to, (void)port;
    if (rig.socket)
        return -ENETUNREACH;
    rig.socket = socket;
    return 0;
}

static ssize_t fake_read(struct network *network, struct socket *socket, const struct iovec *pieces,
                         size_t count)
{
    (void)network, (void)socket;
    size_t before = rig.unread.left;
    for (size_t i = 0; i < count; i++)
        take(&rig.unread, pieces[i].iov_base, min_u64(pieces[i].iov_len, rig.unread.left));
    return before > 0 ? (ssize_t)(before - rig.unread.left) : -EAGAIN;
}

/* Reads both ends of each piece, for the sanitizer to judge. */
static ssize_t fake_write(struct network *network, struct socket *socket,
                          const struct iovec *pieces, size_t count)
{
    (void)network, (void)socket;
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        const volatile char *bytes = pieces[i].iov_base;
        if (pieces[i].iov_len > 0)
            (void)bytes[0], (void)bytes[pieces[i].iov_len - 1];
        size += pieces[i].iov_len;
    }
    memcpy(rig.written, pieces->iov_base, min_u64(pieces->iov_len, sizeof rig.written));
    return (ssize_t)size;
}

static void fake_interest_changed(struct network *network, struct socket *socket)
{
    (void)network, (void)socket;
}

static void fake_close(struct network *network, struct socket *socket)
{
    (void)network;
    require(socket == rig.socket);
    rig.socket = NULL;
}

static struct socket_health fake_health(struct network *network, struct socket *socket)
{
    (void)network, (void)socket;
    return (struct socket_health){.drained = true};
}

static int fake_source_for(struct network *network, struct ip to)
{
    (void)network;
    return ip_equal(to, interface_of(1).ip) ? SOURCE_OWN : ip_is_v4(to) ? 0 : SOURCE_NONE;
}

static uint64_t fake_now(struct network *network)
{
    (void)network;
    return rig.now;
}

static void fake_random(struct network *network, void *bytes, size_t size)
{
    (void)network;
    memset(bytes, 1, size);
}

void rig_open(void)
{
    static struct network network = {.dial = fake_dial,
                                     .read = fake_read,
                                     .write = fake_write,
                                     .interest_changed = fake_interest_changed,
                                     .close = fake_close,
                                     .health = fake_health,
                                     .source_for = fake_source_for,
                                     .now = fake_now,
                                     .random = fake_random};
    static const struct settings settings = {.peer_timeout_ns = SEC};
    rig = (struct rig){.address = address_of(1), .far_address = address_of(2), .now = SEC};
    require(worker_open(&settings, &rig.worker) == 0);
    worker_lock(rig.worker);
    rig.mesh = mesh_open(&(struct mesh_config){.network = &network,
                                               .events = &peer_events,
                                               .context = &rig.worker->identity,
                                               .address = rig.address,
                                               .peer_timeout = SEC,
                                               .interface_count = 1,
                                               .interfaces = {interface_of(1)}});
    require(rig.mesh);
}

static void hang_up(struct peer *peer, void *unused)
{
    (void)unused;
    if (peer->channel)
        peer_lose(peer, ECONNRESET, "the input has ended");
}

void rig_close(void)
{
    identity_visit_peers(&rig.worker->identity, hang_up, NULL);
    mesh_close(rig.mesh);
    require(!rig.socket);
    worker_unlock(rig.worker);
    worker_close(rig.worker);
}

void rig_accept(void)
{
    rig.socket = mesh_accept(rig.mesh, NULL, interface_of(1).ip, interface_of(2).ip);
}

void rig_dial(void)
{
    struct channel *channel = mesh_connect(rig.mesh, &rig.far_address, NULL);
    require(channel && peer_admit(&rig.worker->identity, channel, &rig.far_address));
    mesh_writable(rig.socket);
}

static void serve(void)
{
    peers_serve(rig.worker);
    do
        mesh_flush(rig.mesh);
    while (mesh_is_dirty(rig.mesh));
}

void rig_feed(const void *bytes, size_t size)
{
    rig.unread = (struct input){bytes, size};
    while (rig.socket && rig.unread.left > 0)
        mesh_readable(rig.socket);
    rig.unread = (struct input){0};
    serve();
}

void rig_pass_time(uint64_t time)
{
    rig.now += time;
    if (rig.now >= mesh_deadline(rig.mesh))
        mesh_tick(rig.mesh);
    serve();
}

static struct key greet_as_dialler(void)
{
    struct hello hello = {.preamble = preamble_make(VERDICT_WELCOME),
                          .dialler = address_id(&rig.far_address),
                          .acceptor = address_id(&rig.address)};
    rig_accept();
    rig_feed(&hello, sizeof hello);
    return handshake_key(&rig.address, &no_key, &hello, (struct challenge *)rig.written);
}

static struct key greet_as_acceptor(void)
{
    struct challenge challenge = {.preamble = preamble_make(VERDICT_WELCOME)};
    rig_dial();
    struct key key =
        handshake_key(&rig.far_address, &no_key, (struct hello *)rig.written, &challenge);
    challenge_sign(&challenge, &key);
    rig_feed(&challenge, sizeof challenge);
    return key;
}

void rig_introduce(enum role role, const struct introduction *introduction)
{
    struct key key = role == ROLE_DIALLER ? greet_as_dialler() : greet_as_acceptor();
    struct sealed_introduction sealed;
    require(rig.socket);
    introduction_seal(introduction, role, &key, &sealed);
    rig_feed(&sealed, sizeof sealed);
}

struct introduction rig_honest_introduction(void)
{
    return (struct introduction){.address = rig.far_address,
                                 .my_session = 1,
                                 .link = 1,
                                 .interface_count = 1,
                                 .host = "far",
                                 .interfaces = {interface_of(2)}};
}
