/* The application's buffers. One that has been handed back is overwritten, so that a late read by
 * the engine or the kernel shows as corrupt data, and is then watched for late writes. */
#include "process.h"

enum { PATTERN_SHIFTS = 4093, WATCHED_MAX = 8 };

static char pattern[TRANSFER_MAX + PATTERN_SHIFTS], blank[TRANSFER_MAX];
static struct list watched = {&watched, &watched};
static size_t watched_count;

void buffers_init(void)
{
    random_fill(pattern, sizeof pattern);
    memset(blank, 0x5a, sizeof blank);
}

const char *pattern_of(uint64_t number)
{
    return pattern + number * 61 % PATTERN_SHIFTS;
}

struct user_buffer *user_buffer_new(struct process *owner, const char *contents, size_t size)
{
    struct user_buffer *memory = own_alloc(sizeof *memory + size);
    memory->size = size;
    memcpy(memory->bytes, contents ? contents : blank, size);
    list_append(&owner->buffers, &memory->link);
    return memory;
}

void user_buffer_describe(struct user_buffer *memory, struct buffer *buffer)
{
    size_t cut = one_in(2) ? random_below(memory->size) : 0;
    struct iovec pieces[] = {{memory->bytes, memory->size - cut},
                             {memory->bytes + memory->size - cut, cut}};
    buffer_set_pieces(buffer, pieces, cut > 0 ? 2 : 1);
}

static void release(struct user_buffer *memory)
{
    net_release_pages(memory->bytes, memory->size);
    list_remove(&memory->link);
    own_free(memory);
}

static void stop_watching_oldest(void)
{
    struct user_buffer *memory = list_first(&watched, struct user_buffer, link);
    require(memcmp(memory->bytes, blank, memory->size) == 0,
            "a buffer of %zu bytes was written after its return", memory->size);
    watched_count--;
    release(memory);
}

void user_buffer_retire(struct user_buffer *memory)
{
    memcpy(memory->bytes, blank, memory->size);
    list_remove(&memory->link);
    list_append(&watched, &memory->link);
    if (++watched_count > WATCHED_MAX)
        stop_watching_oldest();
}

void user_buffers_abandon(struct process *killed)
{
    list_for_each_safe (link, &killed->buffers)
        release(CONTAINER_OF(link, struct user_buffer, link));
}

void user_buffers_finish(void)
{
    while (watched_count > 0)
        stop_watching_oldest();
}
