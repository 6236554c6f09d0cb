/* Numbered messages of known bytes, and the checks on them: each arrives whole, once and in order,
 * and nothing fails or goes missing without a cause. */
#include "process.h"

#include <errno.h>
#include <inttypes.h>

struct record {
    size_t size;
    bool is_complete; /* at the sender */
    bool is_accepted; /* complete without an error */
    bool is_received;
};

/* The messages with one tag. */
struct sequence {
    struct stream *stream;
    uint64_t tag;
    struct record *records; /* of those sent */
    size_t sent, room;
    size_t posted, failed_receives;
};

/* The messages from one endpoint to another. */
struct stream {
    struct list link;
    struct contact *contact;
    uint32_t from, to;
    struct sequence sequences[TAGS];
};

/* The application's side of an operation. */
struct job {
    struct sequence *sequence;
    size_t number;
    struct user_buffer *memory;
};

static struct list streams;
static uint64_t tags_used;

void messages_start(void)
{
    list_init(&streams);
    tags_used = 0;
}

static bool sender_has_closed(const struct stream *stream)
{
    return !process_has_endpoint(stream->contact->self, stream->from);
}

static bool receiver_has_closed(const struct stream *stream)
{
    return !process_has_endpoint(stream->contact->other, stream->to);
}

static bool is_broken(const struct stream *stream)
{
    return sender_has_closed(stream) || receiver_has_closed(stream) ||
           contact_is_excused(stream->contact);
}

static struct stream *stream_of(struct contact *contact)
{
    struct process *sender = contact->self, *receiver = contact->other;
    struct stream *stream = contact->stream;
    if (stream && stream->from == sender->address.endpoint &&
        stream->to == receiver->address.endpoint)
        return stream;
    stream = contact->stream = world_alloc(sizeof *stream);
    *stream = (struct stream){
        .contact = contact, .from = sender->address.endpoint, .to = receiver->address.endpoint};
    list_append(&streams, &stream->link);
    return stream;
}

static struct sequence *sequence_of(struct contact *contact, unsigned tag)
{
    struct stream *stream = stream_of(contact);
    struct sequence *sequence = &stream->sequences[tag];
    if (!sequence->stream)
        *sequence = (struct sequence){.stream = stream, .tag = ++tags_used};
    return sequence;
}

static const char *payload_of(const struct sequence *sequence, size_t number)
{
    return pattern_of(sequence->tag * 1009 + number);
}

static struct op *op_for(struct process *process, struct job job, uint32_t flags)
{
    struct op *op = op_new(process->endpoint, OP_TAGGED | flags);
    if (!op) {
        user_buffer_retire(job.memory);
        return NULL;
    }
    op->context = memcpy(world_alloc(sizeof job), &job, sizeof job);
    op->match.entry.tag = job.sequence->tag;
    op->match.ignore = 0;
    user_buffer_describe(job.memory, &op->buffer);
    return op;
}

/* ---- Sending ---- */

static void on_sent(struct op *op)
{
    struct job *job = op->context;
    struct sequence *sequence = job->sequence;
    struct record *record = &sequence->records[job->number];
    trace("send %zu with tag %" PRIu64 ": %s", job->number, sequence->tag, strerror(op->error));
    require(!record->is_complete, "a send completed twice");
    require(!op->error || is_broken(sequence->stream), "a send failed: %s", strerror(op->error));
    require(op->error || !(op->flags & OP_MATCH) || sequence->posted > job->number ||
                is_broken(sequence->stream),
            "a synchronous send completed before its receive");
    record->is_complete = true;
    record->is_accepted = !op->error;
    user_buffer_retire(job->memory);
    op_free(op);
}

static void add_record(struct sequence *sequence, struct record record)
{
    if (sequence->sent == sequence->room) {
        sequence->room = 2 * sequence->room + 2;
        struct record *records = world_alloc(sequence->room * sizeof *records);
        for (size_t i = 0; i < sequence->sent; i++)
            records[i] = sequence->records[i];
        sequence->records = records;
    }
    sequence->records[sequence->sent++] = record;
}

static bool inject(struct sequence *sequence, struct remote to, size_t size)
{
    size_t number = sequence->sent;
    struct envelope envelope = {sequence->tag, number, OP_TAGGED | OP_DATA};
    int status =
        send_inject(running_process->endpoint, to, envelope, payload_of(sequence, number), size);
    require(status == 0 || status == -EAGAIN || is_broken(sequence->stream), "an inject failed: %s",
            strerror(-status));
    if (status == 0)
        add_record(sequence,
                   (struct record){.size = size, .is_complete = true, .is_accepted = true});
    return status == 0;
}

bool message_send(struct contact *contact, unsigned tag, size_t size, uint32_t flags)
{
    struct remote to;
    if (!contact_use(contact, &to))
        return false;
    struct sequence *sequence = sequence_of(contact, tag);
    size_t number = sequence->sent;
    trace("sends %zu with tag %" PRIu64 " to %s: %zu bytes, flags %#x", number, sequence->tag,
          contact->other->name, size, flags);
    if (flags & OP_COPY)
        return inject(sequence, to, size);
    struct user_buffer *memory = user_buffer_new(contact->self, payload_of(sequence, number), size);
    struct op *op = op_for(contact->self, (struct job){sequence, number, memory}, flags | OP_DATA);
    if (!op)
        return false;
    add_record(sequence, (struct record){.size = size});
    op->remote = to;
    op->data = number;
    op->complete = on_sent;
    send_start(op);
    return true;
}

/* ---- Receiving ---- */

static void check_message(const struct op *op, const struct job *job)
{
    struct sequence *sequence = job->sequence;
    size_t number = op->data, room = job->memory->size;
    require(op->match.entry.tag == sequence->tag && number < sequence->sent,
            "a message came that was never sent");
    require(number == job->number || is_broken(sequence->stream),
            "message %zu came in the place of %zu", number, job->number);
    struct record *record = &sequence->records[number];
    require(!record->is_received, "message %zu came twice", number);
    require(op->length == record->size && (op->error == EMSGSIZE) == (record->size > room),
            "message %zu has the wrong length", number);
    require(!memcmp(job->memory->bytes, payload_of(sequence, number), min_u64(op->length, room)),
            "message %zu is corrupt", number);
    record->is_received = true;
    running_process->received++;
}

static void on_received(struct op *op)
{
    struct job *job = op->context;
    struct sequence *sequence = job->sequence;
    trace("receive %zu with tag %" PRIu64 ": %s", job->number, sequence->tag, strerror(op->error));
    if (!op->error || op->error == EMSGSIZE)
        check_message(op, job);
    else
        require(is_broken(sequence->stream), "a receive failed: %s", strerror(op->error));
    sequence->failed_receives += op->error && op->error != EMSGSIZE;
    user_buffer_retire(job->memory);
    op_free(op);
}

/* Naming the source makes the engine dial it, which NAT would refuse. */
static void post_from(struct sequence *sequence, size_t size, bool may_name_source)
{
    const struct stream *stream = sequence->stream;
    struct process *sender = stream->contact->self, *receiver = stream->contact->other;
    struct peer *source = contact_between(receiver, sender)->peer;
    process_enter(receiver);
    trace("posts receive %zu with tag %" PRIu64, sequence->posted, sequence->tag);
    struct job job = {sequence, sequence->posted, user_buffer_new(receiver, NULL, size)};
    struct op *op = op_for(receiver, job, 0);
    if (!op)
        return;
    sequence->posted++;
    op->remote = (struct remote){
        !may_name_source || sender->node.behind_nat || one_in(2) ? NULL : source, stream->from};
    op->complete = on_received;
    recv_start(op);
}

/* One that names a lost peer fails at once, and leaves its message to another. */
static void post_receive(struct sequence *sequence, size_t size)
{
    size_t failed = sequence->failed_receives;
    post_from(sequence, size, true);
    if (sequence->failed_receives != failed) {
        sequence->posted--;
        post_from(sequence, size, false);
    }
}

void message_receive(struct contact *contact, unsigned tag, size_t size)
{
    post_receive(sequence_of(contact_between(contact->other, contact->self), tag), size);
}

void messages_receive_sent(struct process *receiver, unsigned tag)
{
    list_for_each (link, &streams) {
        struct stream *stream = CONTAINER_OF(link, struct stream, link);
        struct sequence *sequence = &stream->sequences[tag];
        if (receiver_has_closed(stream) || (receiver && receiver != stream->contact->other))
            continue;
        while (sequence->posted < sequence->sent)
            post_receive(sequence, sequence->records[sequence->posted].size);
    }
}

void messages_check_delivered(unsigned tag)
{
    list_for_each (link, &streams) {
        struct stream *stream = CONTAINER_OF(link, struct stream, link);
        const struct sequence *sequence = &stream->sequences[tag];
        bool may_lose = receiver_has_closed(stream) || contact_is_excused(stream->contact);
        for (size_t i = 0; i < sequence->sent; i++) {
            const struct record *record = &sequence->records[i];
            require(record->is_complete || stream->contact->self->state == PROCESS_KILLED,
                    "send %zu with tag %" PRIu64 " is stuck", i, sequence->tag);
            require(record->is_received || !record->is_accepted || may_lose,
                    "message %zu with tag %" PRIu64 " is missing", i, sequence->tag);
        }
    }
}
