/* Hands each frame to its protocol, once its size has been checked. */
#include "engine/claim.h"
#include "engine/endpoint.h"
#include "engine/layout.h"
#include "engine/payload.h"
#include "engine/receive.h"
#include "engine/survey/survey.h"
#include "engine/target.h"

#include <errno.h>

/* A peer's errno goes to the application, and must not look like success or like ESHUTDOWN, which
 * means that a local endpoint is closing. */
static int error_from(uint32_t error)
{
    return error > 0 && error < 4096 && error != ESHUTDOWN ? (int)error : EPROTO;
}

static bool on_status(struct peer *peer, struct frame frame, struct wire_status status)
{
    if (frame.type == FRAME_FAILED)
        return peer_on_failed(peer, error_from(status.error));
    if (frame.type == FRAME_GRANT)
        return claim_on_grant(peer, status.id, status.error ? error_from(status.error) : 0);
    if (frame.type == FRAME_FIN)
        rendezvous_on_fin(peer, status.id, status.error ? error_from(status.error) : 0);
    else
        rendezvous_on_withdrawn(peer, status.id, error_from(status.error));
    return true;
}

/* A handler gets a copy of its header: a local peer could change the original. */
#define HAS(type) (frame.size >= sizeof(type))
#define HEADER(type) (*(const type *)body)
#define PAYLOAD(type) ((struct iovec){(char *)body + sizeof(type), frame.size - sizeof(type)})

/* The frames of remote memory. */
static bool dispatch_access(struct peer *peer, struct frame frame, const void *body)
{
    switch (frame.type) {
    case FRAME_WRITE:
        if (!HAS(struct wire_access) ||
            !peer_on_confirmed(peer, frame.flags >> CONFIRMATIONS_SHIFT))
            return false;
        target_write(peer, frame.flags, HEADER(struct wire_access), PAYLOAD(struct wire_access));
        return true;
    case FRAME_WRITE_FIRST:
        return HAS(struct wire_span) &&
               target_write_first(peer, frame.flags, HEADER(struct wire_span),
                                  PAYLOAD(struct wire_span));
    case FRAME_WRITE_RTS:
        if (HAS(struct wire_write_rts))
            target_write_rts(peer, frame.flags, HEADER(struct wire_write_rts));
        return HAS(struct wire_write_rts);
    case FRAME_READ:
        if (HAS(struct wire_span))
            target_read(peer, frame.flags, HEADER(struct wire_span));
        return HAS(struct wire_span);
    case FRAME_ATOMIC:
        return HAS(struct wire_atomic) &&
               target_atomic(peer, frame.flags, HEADER(struct wire_atomic),
                             PAYLOAD(struct wire_atomic));
    case FRAME_FLUSH:
        peer_confirm(peer, 0);
        channel_urge(peer->channel);
        return true;
    case FRAME_LAYOUT:
        return HAS(struct wire_count) &&
               layout_on_first(peer, HEADER(struct wire_count).value, PAYLOAD(struct wire_count));
    case FRAME_LOCK:
        return HAS(struct wire_lock) && claim_on_lock(peer, HEADER(struct wire_lock));
    case FRAME_RESULT:
        return peer_on_result(peer, (struct iovec){(void *)body, frame.size});
    case FRAME_RESULT_RTS:
        return HAS(struct wire_rts) && peer_on_result_rts(peer, HEADER(struct wire_rts));
    default:
        return false;
    }
}

/* The frames that the application of either side has caused. */
static bool dispatch_work(struct peer *peer, struct frame frame, const void *body)
{
    switch (frame.type) {
    case FRAME_MESSAGE:
        if (HAS(struct wire_message))
            receive_message(peer, frame.flags, HEADER(struct wire_message),
                            PAYLOAD(struct wire_message));
        return HAS(struct wire_message);
    case FRAME_FIRST:
        return HAS(struct wire_first) && receive_first(peer, frame.flags, HEADER(struct wire_first),
                                                       PAYLOAD(struct wire_first));
    case FRAME_MORE:
        return assembly_continue(peer, (struct iovec){(void *)body, frame.size});
    case FRAME_RTS:
        return HAS(struct wire_message_rts) &&
               receive_rts(peer, frame.flags, HEADER(struct wire_message_rts));
    case FRAME_CTS:
        return HAS(struct wire_cts) && rendezvous_on_cts(peer, HEADER(struct wire_cts));
    case FRAME_REVALIDATE:
        if (HAS(struct wire_count))
            rendezvous_on_revalidate(peer, HEADER(struct wire_count).value);
        return HAS(struct wire_count);
    case FRAME_VALID:
        return HAS(struct wire_count) && rendezvous_on_valid(peer, HEADER(struct wire_count).value);
    case FRAME_FIN:
    case FRAME_WITHDRAWN:
    case FRAME_FAILED:
    case FRAME_GRANT:
        return HAS(struct wire_status) && on_status(peer, frame, HEADER(struct wire_status));
    case FRAME_CONFIRMED:
        return HAS(struct wire_count) && peer_on_confirmed(peer, HEADER(struct wire_count).value);
    default:
        return dispatch_access(peer, frame, body);
    }
}

static bool dispatch(struct peer *peer, struct frame frame, const void *body)
{
    switch (frame.type) {
    case FRAME_QUESTION:
        if (HAS(struct wire_question))
            survey_on_question(peer, HEADER(struct wire_question));
        return HAS(struct wire_question);
    case FRAME_STATUS:
        return HAS(struct wire_count) &&
               survey_on_status(peer, HEADER(struct wire_count).value, PAYLOAD(struct wire_count));
    case FRAME_CREDIT:
        return HAS(struct wire_count) &&
               credit_on_grant(peer, HEADER(struct wire_count).value, frame.flags & FLAG_OVERDRAFT);
    case FRAME_CREDIT_RECLAIM:
        credit_on_reclaim(peer);
        return true;
    case FRAME_CREDIT_RETURN:
        return HAS(struct wire_count) && credit_on_return(peer, HEADER(struct wire_count).value);
    case FRAME_BYE:
        peer_on_bye(peer);
        return true;
    case FRAME_STAY:
        peer_on_stay(peer);
        return true;
    case FRAME_GONE:
        peer_on_gone(peer, frame.flags & FLAG_ABRUPT);
        return true;
    default:
        peer->is_used = true;
        return dispatch_work(peer, frame, body);
    }
}

static NOINLINE void on_any_frame(struct peer *peer, struct frame frame, const void *body)
{
    /* Once a frame has failed, all later ones are ignored: a GONE would hide the loss. */
    bool is_ignored = peer->error || (peer->state == PEER_DRAINING && frame.type != FRAME_GONE);
    if (!is_ignored && !dispatch(peer, frame, body))
        peer_lose_later(peer, EPROTO);
    peer_retry_leaving(peer);
}

static void on_frame(struct channel *channel, struct frame frame, const void *body)
{
    struct peer *peer = peer_of(channel);
    bool is_plain = frame.type == FRAME_MESSAGE && !(frame.flags & FLAG_CONFIRM);
    struct op *op =
        likely(is_plain && HAS(struct wire_message)) ? receive_directly(peer, frame, body) : NULL;
    if (unlikely(!op)) {
        on_any_frame(peer, frame, body);
        return;
    }
    credit_on_message(peer, frame.size - sizeof(struct wire_message));
    op->complete(op);
}

static void on_ended(struct channel *channel, int error, const char *why)
{
    struct peer *peer = peer_of(channel);
    if (error)
        peer_lose(peer, error, why);
    else if (peer->error)
        peer_lose(peer, peer->error, error_text(peer->error));
    else
        peer_on_parted(peer);
}

const struct channel_events peer_events = {
    .admit = peer_admit,
    .frame = on_frame,
    .find_sink = rendezvous_find_sink,
    .sink_done = rendezvous_sink_done,
    .source_failed = rendezvous_source_failed,
    .ended = on_ended,
    .resolved = peer_on_resolved,
};
