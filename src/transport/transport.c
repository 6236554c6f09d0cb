#include "transport/transport.h"

#include "base/clock.h"
#include "transport/key_file.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>

/* A frame that a read cuts in two is copied twice more, so keep it short. */
enum { TCP_PART = 16 * KIB };

int transport_open(struct transport *transport, const struct settings *settings, uint32_t endpoint,
                   const struct channel_events *events, void *context)
{
    if (sodium_init() < 0)
        return -EIO;
    *transport = (struct transport){.address = {.version = WIRE_VERSION, .endpoint = endpoint}};
    struct transport_config config = {.settings = settings,
                                      .poller = &transport->poller,
                                      .address = &transport->address,
                                      .events = events,
                                      .context = context,
                                      .make_room = tcp_make_room,
                                      .tcp = &transport->tcp};
    randombytes_buf(transport->address.token, TOKEN_SIZE);
    int status = key_file_load(settings, &config.job_key);
    if (status < 0)
        return status;

    if ((status = poller_open(&transport->poller)) < 0)
        log_error("cannot start: %s", error_text(-status));
    else if (settings->tcp)
        status = tcp_open(&transport->tcp, &config);
    if (status == 0)
        status = shm_open_transport(&transport->shm, &config);
    sodium_memzero(&config.job_key, sizeof config.job_key);
    if (status < 0) {
        tcp_close(&transport->tcp);
        poller_close(&transport->poller);
    }
    return status;
}

void transport_close(struct transport *transport)
{
    shm_close_transport(&transport->shm);
    tcp_close(&transport->tcp);
    poller_close(&transport->poller);
}

int transport_connect(struct transport *transport, const struct address *address,
                      const struct ip_list *more, struct channel **channel, const char **why)
{
    int status =
        address_is_named(address) ? -ECONNREFUSED : shm_connect(&transport->shm, address, channel);
    if (status == -ECONNREFUSED && transport->tcp.mesh && address->port != 0) {
        *channel = tcp_connect(&transport->tcp, address, more);
        status = *channel ? 0 : -ENOMEM;
    }
    if (status == -ECONNREFUSED && address_is_named(address))
        *why = address->port ? "looking up a service needs tcp, which FI_WEFT_TRANSPORTS leaves out"
                             : "the address names no service";
    else if (status == -ECONNREFUSED)
        *why = transport->tcp.mesh
                   ? "it is not running on this host, and its FI_WEFT_TRANSPORTS leaves out tcp"
                   : "it is not running on this host, and FI_WEFT_TRANSPORTS leaves out tcp";
    else if (status < 0)
        *why = error_text(-status);
    return status;
}

bool transport_run_poller(struct transport *transport)
{
    bool active = poller_run(&transport->poller);
    transport->tcp.activity |= active ? ACTIVITY_POLLER : 0;
    return active;
}

bool transport_run_timers(struct transport *transport, uint64_t now)
{
    shm_tick(&transport->shm, now);
    return tcp_tick(&transport->tcp, now);
}

uint64_t transport_prepare_sleep(struct transport *transport)
{
    uint64_t deadline = tcp_prepare_sleep(&transport->tcp);
    return deadline ? min_u64(deadline, shm_prepare_sleep(&transport->shm)) : 0;
}

bool channel_send_part(struct channel *channel, struct frame frame, const void *header,
                       const struct buffer *payload, size_t *offset, size_t end)
{
    if (channel->kind == CHANNEL_SHM)
        return shm_send_part(channel, frame, header, payload, offset, end);
    size_t size = min_u64(end - *offset, TCP_PART);
    char *body = session_reserve(channel, frame.size + size);
    if (!body)
        return false;
    memcpy(body, header, frame.size);
    buffer_read(payload, *offset, body + frame.size, size);
    frame.size += (uint32_t)size;
    session_commit(channel, frame);
    *offset += size;
    return true;
}

int channel_rank(const struct channel *channel)
{
    return channel->kind == CHANNEL_SHM ? shm_rank(channel) : session_rank(channel);
}

void channel_describe(const struct channel *channel, const struct address *address, char *text,
                      size_t size)
{
    struct address_text name = address_format(address);
    if (channel && channel->kind == CHANNEL_SHM)
        snprintf(text, size, "process %d on this host", shm_pid(channel));
    else if (channel && *session_host(channel))
        snprintf(text, size, "a peer on host %s (%s)", session_host(channel), name.text);
    else
        snprintf(text, size, "peer %s", name.text);
}
