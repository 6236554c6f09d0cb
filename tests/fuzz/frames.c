/* An admitted peer sends any frames, through the mesh's reader into the engine's handlers, while
 * the application sends, receives, writes and reads. Each operation must complete once. Its buffer
 * is freed at that moment, and a region's when it closes, so the sanitizer sees any later use. */
#include "rig.h"

#include "base/clock.h"
#include "engine/access.h"

enum { STEPS_MAX = 64, SHORT_BODY = 64 };

static struct {
    struct endpoint *endpoint;
    struct remote remote;
    struct region *region;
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

/* A request for the region whose lengths agree, which those above would seldom be. */
static void feed_atomic(struct input *input)
{
    static struct PACKED {
        struct frame frame;
        struct wire_atomic atomic;
        uint8_t values[ATOMIC_BYTES_MAX];
    } message;
    struct wire_atomic atomic = {.access.to = endpoint_address(app.endpoint).endpoint};
    atomic.access.address = take_size(input);
    atomic.op = take_byte(input) % ATOMIC_OP_COUNT;
    atomic.type = take_byte(input) % ATOMIC_TYPE_COUNT;
    atomic.fetches = take_byte(input) & 1;
    atomic.count = take_byte(input) % (SHORT_BODY + 1);
    size_t arrays = atomic_has_operand(atomic.op) + atomic_compares(atomic.op);
    size_t size = sizeof atomic + arrays * atomic.count * atomic_type_size(atomic.type);
    message.frame = (struct frame){.size = size, .type = FRAME_ATOMIC, .flags = take_byte(input)};
    message.atomic = atomic;
    take(input, message.values, sizeof(uint64_t));
    rig_feed(&message, sizeof message.frame + size);
}

/* A typemap whose sizes agree, for the scattered accesses that may follow. */
static void feed_layout(struct input *input)
{
    struct PACKED {
        struct frame frame;
        struct wire_count size;
        struct typemap_node nodes[2];
    } message = {{.size = sizeof message - sizeof message.frame, .type = FRAME_LAYOUT},
                 {sizeof message.nodes},
                 {{.first_child = 1, .children = 1}}};
    for (size_t i = 0; i < COUNT_OF(message.nodes); i++) {
        message.nodes[i].displacement = (int8_t)take_byte(input) * (int64_t)take_size(input);
        message.nodes[i].stride = (int8_t)take_byte(input) * (int64_t)take_size(input);
        message.nodes[i].count = take_byte(input);
        message.nodes[i].size = take_size(input);
    }
    message.nodes[0].size = message.nodes[1].count * message.nodes[1].size;
    rig_feed(&message, sizeof message);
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

static void start_write(struct input *input)
{
    write_start(take_op(input, OP_DATA), (struct place){0});
}

static void start_read(struct input *input)
{
    struct op *op = take_op(input, 0);
    op->flags |= take_byte(input) & 1 ? OP_FENCE : OP_ORDERED;
    read_start(op, (struct place){0});
}

static void start_atomic(struct input *input)
{
    struct op *op = take_op(input, 0);
    uint8_t operands[SHORT_BODY] = {0};
    struct buffer buffer;
    buffer_set(&op->buffer, (char *)op->context + 1, min_u64(op->buffer.size, sizeof operands));
    buffer_set(&buffer, operands, max_u64(op->buffer.size, 1));
    atomic_start(op, (struct place){0},
                 &(struct atomic_call){ATOMIC_SUM, TYPE_UINT8, buffer.size, &buffer, NULL});
}

static void start_flush(struct input *input)
{
    struct op *op = take_op(input, 0);
    buffer_set(&op->buffer, NULL, 0);
    flush_start(op);
}

/* Its key is 0, the likeliest value of any field. */
static void open_region(size_t size, unsigned rights)
{
    require(app.region = calloc(1, sizeof *app.region + size));
    static struct guard guard;
    guard = (struct guard){0};
    app.region->guard = size % 2 == 0 ? &guard : NULL;
    app.region->rights = rights;
    buffer_set(&app.region->memory, app.region + 1, size);
    require(region_add(rig.worker, app.region) == 0);
}

static void close_region(void)
{
    region_remove(rig.worker, app.region);
    require(app.region->holds == 0);
    free(app.region);
}

static void reopen_region(struct input *input)
{
    size_t size = take_size(input);
    close_region();
    open_region(size, take_byte(input) & (ACCESS_READ | ACCESS_WRITE));
}

static bool on_accessed(void *owner, const struct access_event *event)
{
    (void)owner;
    require(event->region == app.region && event->size <= app.region->memory.size);
    require(!event->fetches || app.region->rights & ACCESS_READ);
    require(!event->changes || app.region->rights & ACCESS_WRITE);
    return true;
}

static void pass_time(struct input *input)
{
    rig_pass_time(take_byte(input) * MSEC);
}

static void open_endpoint(void)
{
    static const struct endpoint_hooks hooks = {.accessed = on_accessed};
    struct endpoint_config config = {.hooks = &hooks, .rights = ACCESS_READ | ACCESS_WRITE};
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
    static void (*const steps[])(struct input *) = {
        feed_frame,    feed_frame,   feed_frame,      feed_bytes,    start_send,
        start_receive, pass_time,    reopen_endpoint, feed_atomic,   start_write,
        start_read,    start_atomic, start_flush,     reopen_region, feed_layout};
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
    open_region(PAYLOAD_MAX, ACCESS_READ | ACCESS_WRITE);
    for (int i = 0; i < STEPS_MAX && input.left > 0; i++)
        steps[take_byte(&input) % COUNT_OF(steps)](&input);
    close_region();
    close_endpoint();
    rig_close();
    return 0;
}
