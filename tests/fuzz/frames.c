/* An admitted peer sends any frames, through the mesh's reader into the engine's handlers, while
 * the application sends and receives. Each operation must complete once. Its buffer is freed at
 * that moment, so the sanitizer sees any later use. */
#include "rig.h"

#include "base/clock.h"

enum { STEPS_MAX = 64, SHORT_BODY = 64 };

static struct {
    struct endpoint *endpoint;
    struct remote remote;
    size_t pending;
} app;

static size_t take_size(struct input *input)
{
    uint8_t code = take_byte(input);
    return (size_t)(code & 0x1f) << 2 * (code >> 5);
}

/* Most fields are small numbers, which raw bytes would seldom be. */
static void take_words(struct input *input, uint8_t *body, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint32_t)) {
        uint8_t code = take_byte(input);
        uint32_t word = code < 0x80 ? 0 : code < 0xc0 ? code % 4U : (uint32_t)take_size(input);
        if (code >= 0xf0)
            take(input, &word, sizeof word);
        memcpy(body + at, &word, sizeof word);
    }
}

static void feed_frame(struct input *input)
{
    static struct {
        struct frame frame;
        uint8_t body[MIB];
    } message;
    uint8_t type = take_byte(input);
    message.frame = (struct frame){.type = type & (FRAME_CHUNK | 0x1f), .flags = take_byte(input)};
    size_t header = take_byte(input) % (SHORT_BODY + 1);
    message.frame.size = header + (type & 0x40 ? take_size(input) : 0);
    memset(message.body, 0, HEADER_MAX);
    take_words(input, message.body, header);
    rig_feed(&message, sizeof message.frame + message.frame.size);
}

static void feed_bytes(struct input *input)
{
    uint8_t bytes[SHORT_BODY];
    size_t size = take_byte(input) % sizeof bytes;
    take(input, bytes, size);
    rig_feed(bytes, size);
}

static void on_complete(struct op *op)
{
    bool is_part = op->owner != op; /* of a multiple receive */
    if (!is_part) {
        require(app.pending-- > 0);
        free(op->context);
    }
    op_free(op);
}

static struct op *take_op(struct input *input, uint32_t allowed_flags)
{
    struct op *op = op_new(app.endpoint, take_byte(input) & allowed_flags);
    size_t size = take_size(input);
    require(op);
    op->match = (struct match_pattern){0};
    op->complete = on_complete;
    op->owner = op;
    op->context = malloc(size + 1);
    op->remote = app.remote;
    op->data = 0;
    buffer_set(&op->buffer, (char *)op->context + 1, size);
    app.pending++;
    return op;
}

static void start_send(struct input *input)
{
    send_start(take_op(input, OP_TAGGED | OP_DATA | OP_TRANSMIT | OP_DELIVER | OP_MATCH));
}

static void start_receive(struct input *input)
{
    struct op *op = take_op(input, OP_TAGGED | OP_MULTI);
    if (take_byte(input) & 1)
        op->remote.peer = NULL;
    recv_start(op);
}

static void pass_time(struct input *input)
{
    rig_pass_time(take_byte(input) * MSEC);
}

static void open_endpoint(void)
{
    struct endpoint_config config = {.hooks = &(struct endpoint_hooks){0}};
    require(endpoint_open(rig.worker, &config, &app.endpoint) == 0);
    require(remote_open(app.endpoint, &rig.far_address, &app.remote) == 0);
}

static void close_endpoint(void)
{
    endpoint_close(app.endpoint);
    remote_close(app.remote);
    require(app.pending == 0);
}

static void reopen_endpoint(struct input *input)
{
    (void)input;
    close_endpoint();
    open_endpoint();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const steps[])(struct input *) = {feed_frame, feed_frame,     feed_frame,
                                                    feed_bytes, start_send,     start_receive,
                                                    pass_time,  reopen_endpoint};
    static const struct {
        struct frame frame;
        struct wire_count position;
    } resume = {.frame = {.size = sizeof(struct wire_count), .type = FRAME_RESUME}};

    struct input input = {data, size};
    rig_open();
    struct introduction introduction = rig_honest_introduction();
    rig_introduce(ROLE_DIALLER, &introduction);
    rig_feed(&resume, sizeof resume);
    require(rig.worker->identity.channels == 1);
    open_endpoint();
    for (int i = 0; i < STEPS_MAX && input.left > 0; i++)
        steps[take_byte(&input) % COUNT_OF(steps)](&input);
    close_endpoint();
    rig_close();
    return 0;
}
