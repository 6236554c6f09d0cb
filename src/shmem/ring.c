#include "shmem/ring.h"

#include <stdlib.h>

enum {
    RECEIPT_EVERY = MAILBOXES / 2, /* letters */
    STAMP_SIZE_BITS = 16,
    STAGING_SIZE = MIB, /* a multiple of every element's size */
};

void *collective_memory(const char *routine, size_t count, size_t size)
{
    void *memory = calloc(max_u64(count, 1), max_u64(size, 1));
    if (!memory)
        fatal(routine, "out of memory for a work area of %zu bytes", count * size);
    return memory;
}

/* Both ends know a link by the same number: even ones lead ahead, and odd ones back. */
static int link_between(const struct ring *ring, int from, int to)
{
    unsigned ahead = (unsigned)(to > from ? to - from : to - from + ring->size);
    if ((ahead & (ahead - 1)) == 0)
        return 2 * __builtin_ctz(ahead);
    return 2 * __builtin_ctz((unsigned)ring->size - ahead) + 1;
}

static struct amo setting(uint64_t value)
{
    return (struct amo){.op = ATOMIC_WRITE, .size = sizeof value, .operand = value};
}

static uint64_t await_at_least(const uint64_t *word, uint64_t least)
{
    uint64_t value;
    unsigned spins = 0;
    while ((value = __atomic_load_n(word, __ATOMIC_ACQUIRE)) < least)
        wait_a_little(&spins);
    return value;
}

/* ---- Signals ---- */

void ring_signal(const struct ring *ring, int to)
{
    static const struct amo increment = {.op = ATOMIC_SUM, .size = sizeof(uint64_t), .operand = 1};
    int link = link_between(ring, ring->me, to);
    if (likely(ring->links))
        notify(NULL, NULL, 0, &ring->ports[link].signals, setting(++ring->links[link].signals_out),
               ring->pes[to]);
    else
        notify(NULL, NULL, 0, &ring->words[link], increment, ring->pes[to]);
}

void ring_await(const struct ring *ring, int from)
{
    int link = link_between(ring, from, ring->me);
    if (likely(ring->links)) {
        await_at_least(&ring->ports[link].signals, ++ring->links[link].signals_in);
    } else {
        await_at_least(&ring->words[link], 1);
        __atomic_fetch_sub(&ring->words[link], 1, __ATOMIC_RELAXED);
    }
}

/* ---- Mail ---- */

static bool goes_by_mail(const struct ring *ring, struct parcel parcel)
{
    return ring->links && parcel.size <= MAIL_MAX;
}

static size_t size_before_wrap(struct parcel parcel)
{
    return min_u64(parcel.size, parcel.array_size - parcel.offset);
}

static void deliver(void *into, const void *from, size_t size, combiner *combine)
{
    if (combine)
        combine(into, from, size);
    else
        memcpy(into, from, size);
}

static void post_letter(const struct ring *ring, int to, struct parcel parcel)
{
    char joined[MAIL_MAX];
    const char *bytes = (const char *)parcel.array + parcel.offset;
    size_t head = size_before_wrap(parcel);
    if (head < parcel.size) {
        memcpy(joined + head, parcel.array, parcel.size - head);
        bytes = memcpy(joined, bytes, head);
    }
    int link = link_between(ring, ring->me, to);
    uint64_t number = ++ring->links[link].letters_out;
    if (number > MAILBOXES)
        await_at_least(&ring->ports[link].emptied, number - MAILBOXES);
    struct mailbox *box = &ring->ports[link].mailboxes[number % MAILBOXES];
    notify(box->bytes, bytes, parcel.size, &box->stamp,
           setting(number << STAMP_SIZE_BITS | parcel.size), ring->pes[to]);
}

static void open_letter(const struct ring *ring, int from, struct parcel parcel, char *into,
                        combiner *combine)
{
    int link = link_between(ring, from, ring->me);
    uint64_t number = ++ring->links[link].letters_in;
    struct mailbox *box = &ring->ports[link].mailboxes[number % MAILBOXES];
    uint64_t least = number << STAMP_SIZE_BITS;
    size_t size = await_at_least(&box->stamp, least) - least;
    if (size != parcel.size)
        fatal(ring->routine,
              "PE %d sent %zu bytes where %zu were due: the team's PEs must make the same "
              "collective calls, with the same sizes",
              ring->pes[from], size, parcel.size);
    size_t head = size_before_wrap(parcel);
    deliver(into + parcel.offset, box->bytes, head, combine);
    if (head < size)
        deliver(into, box->bytes + head, size - head, combine);
    if (number % RECEIPT_EVERY == 0)
        notify(NULL, NULL, 0, &ring->ports[link].emptied, setting(number), ring->pes[from]);
}

/* Receipts are all that can still be on its way: everything else has been waited for. */
void links_retire(const struct link *links, struct team_scratch *scratch)
{
    for (int i = 0; i < LINK_COUNT; i++) {
        struct port *port = &scratch->ports[i];
        if (links[i].letters_out >= RECEIPT_EVERY) {
            await_at_least(&port->emptied, links[i].letters_out / RECEIPT_EVERY * RECEIPT_EVERY);
            port->emptied = 0;
        }
        if (links[i].signals_in > 0)
            port->signals = 0;
        for (uint64_t number = 1; number <= min_u64(links[i].letters_in, MAILBOXES); number++)
            port->mailboxes[number % MAILBOXES].stamp = 0;
    }
}

/* ---- Parcels ---- */

static void fetch(const char *routine, char *into, const char *source, size_t size, int pe,
                  combiner *combine)
{
    if (size == 0)
        return;
    const void *mapped = symmetric_pointer(source, pe);
    if (mapped) {
        deliver(into, mapped, size, combine);
    } else if (!combine) {
        get_bytes(routine, into, source, size, pe, BLOCKING);
    } else {
        char *staging = collective_memory(routine, 1, min_u64(size, STAGING_SIZE));
        for (size_t done = 0; done < size; done += STAGING_SIZE) {
            size_t step = min_u64(size - done, STAGING_SIZE);
            get_bytes(routine, staging, source + done, step, pe, BLOCKING);
            combine(into + done, staging, step);
        }
        free(staging);
    }
}

void ring_offer(const struct ring *ring, int to, struct parcel parcel)
{
    if (parcel.size == 0)
        return;
    if (goes_by_mail(ring, parcel))
        post_letter(ring, to, parcel);
    else
        ring_signal(ring, to);
}

void ring_settle(const struct ring *ring, int to, struct parcel parcel)
{
    if (parcel.size > 0 && !goes_by_mail(ring, parcel))
        ring_await(ring, to);
}

void ring_take(const struct ring *ring, int from, struct parcel parcel, void *into,
               combiner *combine)
{
    if (parcel.size == 0)
        return;
    if (goes_by_mail(ring, parcel)) {
        open_letter(ring, from, parcel, into, combine);
        return;
    }
    size_t head = size_before_wrap(parcel);
    ring_await(ring, from);
    fetch(ring->routine, (char *)into + parcel.offset, (const char *)parcel.array + parcel.offset,
          head, ring->pes[from], combine);
    fetch(ring->routine, into, parcel.array, parcel.size - head, ring->pes[from], combine);
    ring_signal(ring, from);
}

void ring_send(const struct ring *ring, int to, struct parcel parcel)
{
    ring_offer(ring, to, parcel);
    ring_settle(ring, to, parcel);
}
