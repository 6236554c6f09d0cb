/* Cross-memory attach (CMA). The sink reads and the source writes, each claiming the next chunk
 * from a word in the source's ring, so the copy takes both cores and goes on while either side is
 * away. Either side can close the word to further claims.
 *
 * A sink has its buffer back once all claimed chunks have finished. A source has it back at once:
 * the sink tests the word after its last read, and fails the transfer if it is closed. */
#include "transport/shm/channel.h"

#include "base/barrier.h"

#include <poll.h>

enum { CHUNK_MIN = 4 * KIB, CHUNK_MAX = MIB };

#define PID_TRUST (200 * USEC) /* less than a death and a birth take */

union cma_state {
    struct {
        uint64_t finished : 23, claimed : 23, is_closed : 1, is_whole : 1;
        uint64_t generation : 16; /* tells a transfer from the next that uses this word */
    };
    uint64_t word;
};

/* A slot number is a generation, which is never 0, and the index of a word. */

static _Atomic uint64_t *word_of(const struct shm_channel *channel, const struct transfer *transfer)
{
    struct ring *ring = transfer->shm.is_sink ? channel->in.ring : channel->out.ring;
    return &ring->cma_slots[transfer->shm.claim % CMA_SLOTS];
}

static bool is_current(union cma_state state, const struct transfer *transfer)
{
    return state.generation == transfer->shm.claim / CMA_SLOTS;
}

static bool is_copying(union cma_state state)
{
    return state.finished != state.claimed;
}

/* 0 if the sink is still reading a chunk of the slot's last, cancelled transfer. */
static uint32_t try_slot(struct shm_channel *channel, unsigned index)
{
    _Atomic uint64_t *word = &channel->out.ring->cma_slots[index];
    union cma_state old = {.word = atomic_load(word)};
    if (is_copying(old))
        return 0;
    union cma_state fresh = {.word = 0};
    fresh.generation = old.generation % UINT16_MAX + 1;
    fresh.is_whole = channel->cma_slots_in_use[0] != 0;
    atomic_store_explicit(word, fresh.word, memory_order_release);
    channel->cma_slots_in_use[index / 64] |= (uint64_t)1 << index % 64;
    return (uint32_t)fresh.generation * CMA_SLOTS + index;
}

uint32_t cma_reserve_slot(struct shm_channel *channel)
{
    uint32_t slot = 0;
    for (unsigned group = 0; !slot && group < COUNT_OF(channel->cma_slots_in_use); group++)
        for (uint64_t unused = ~channel->cma_slots_in_use[group]; !slot && unused;
             unused &= unused - 1)
            slot = try_slot(channel, group * 64 + (unsigned)__builtin_ctzll(unused));
    return slot;
}

static bool may_copy(const struct shm_channel *channel)
{
    return channel->shm->allows_cma && channel->in.ring && channel->in.ring->allows_cma &&
           channel->pid > 0 && !channel->cma_failed;
}

bool cma_is_possible(const struct shm_channel *channel, uint32_t claim)
{
    return claim >= CMA_SLOTS && may_copy(channel);
}

static struct iovec remote_memory(uint64_t address, size_t size)
{
    return (struct iovec){(void *)(uintptr_t)address, size};
}

/* The id may belong to another namespace, or the peer may have died and left it to another. */
static bool pid_is_peer(struct shm_channel *channel)
{
    uint64_t now = clock_now();
    if (now < channel->pid_trusted_until)
        return true;
    const struct ring *ring = channel->in.ring;
    uint64_t cookie = 0;
    struct iovec local = {&cookie, sizeof cookie};
    struct iovec remote =
        remote_memory(ring->mapped_at + offsetof(struct ring, cookie), sizeof cookie);
    if (process_vm_readv(channel->pid, &local, 1, &remote, 1, 0) < 0 || cookie != ring->cookie)
        return false;
    channel->pid_trusted_until = now + PID_TRUST;
    return true;
}

static bool copy_chunk(const struct shm_channel *channel, const struct transfer *transfer,
                       size_t offset, size_t end)
{
    while (offset < end) {
        struct iovec local = {(char *)transfer->buffer->pieces[0].iov_base + offset, end - offset};
        struct iovec remote = remote_memory(transfer->shm.far_address + offset, end - offset);
        ssize_t copied = transfer->shm.is_sink
                             ? process_vm_readv(channel->pid, &local, 1, &remote, 1, 0)
                             : process_vm_writev(channel->pid, &local, 1, &remote, 1, 0);
        if (copied <= 0)
            return false;
        offset += (size_t)copied;
    }
    return true;
}

/* Two halves keep each core on the same memory from one transfer to the next. Where transfers queue
 * up or cross, each core takes whole ones, and saves the second system call. */
static size_t chunk_size_for(size_t size, bool is_whole)
{
    return min_u64(round_up(is_whole ? size : size / 2, CHUNK_MIN), CHUNK_MAX);
}

static void raise_flags(_Atomic uint64_t *word, const struct transfer *transfer,
                        union cma_state flags)
{
    union cma_state state = {.word = atomic_load(word)};
    while (is_current(state, transfer) &&
           !atomic_compare_exchange_weak(word, &state.word, state.word | flags.word))
        continue;
}

static void close_slot(_Atomic uint64_t *word, const struct transfer *transfer)
{
    raise_flags(word, transfer, (union cma_state){.is_closed = 1});
}

void cma_keep_whole(struct shm_channel *channel, const struct transfer *sink)
{
    raise_flags(word_of(channel, sink), sink, (union cma_state){.is_whole = 1});
}

enum cma_progress cma_step(struct shm_channel *channel, struct transfer *transfer)
{
    _Atomic uint64_t *word = word_of(channel, transfer);
    union cma_state state = {.word = atomic_load(word)};
    size_t chunk = chunk_size_for(transfer->size, state.is_whole);
    size_t chunks = divide_up(transfer->size, chunk);
    if (!is_current(state, transfer))
        return CMA_FAILED;
    if (state.is_closed)
        return transfer->shm.is_sink && is_copying(state) ? CMA_WAITING : CMA_FAILED;
    if (state.claimed >= chunks)
        return !transfer->shm.is_sink || state.finished == chunks ? CMA_DONE : CMA_WAITING;
    if (!may_copy(channel) || !pid_is_peer(channel)) {
        channel->cma_failed = channel->in.ring != NULL;
        if (!transfer->shm.is_sink)
            return CMA_FAILED; /* the sink may go on alone */
        close_slot(word, transfer);
        return CMA_CHANGED;
    }

    union cma_state next;
    do {
        if (!is_current(state, transfer) || state.is_closed || state.claimed >= chunks)
            return CMA_CHANGED; /* by the peer: look again */
        next = state;
        next.claimed++;
    } while (!atomic_compare_exchange_weak(word, &state.word, next.word));

    size_t offset = state.claimed * chunk;
    if (!copy_chunk(channel, transfer, offset, min_u64(offset + chunk, transfer->size))) {
        /* A cancelled source may have been unmapped. */
        channel->cma_failed = !(union cma_state){.word = atomic_load(word)}.is_closed;
        close_slot(word, transfer);
    }
    atomic_fetch_add(word, 1); /* `finished`, in the lowest bits */
    return CMA_CHANGED;
}

/* A process's sockets close only after its last thread has left the kernel. */
static bool peer_is_dead(const struct shm_channel *channel)
{
    return channel->hung_up || poll(&(struct pollfd){.fd = channel->socket.fd}, 1, 1) > 0;
}

/* Nothing can stop a write that the peer has begun. Only a sink that is cancelled in the middle of
 * a transfer finds one, and it is of one chunk. */
static void await_last_write(const struct shm_channel *channel, const struct transfer *sink)
{
    union cma_state state;
    do
        state.word = atomic_load(word_of(channel, sink));
    while (is_current(state, sink) && is_copying(state) && !peer_is_dead(channel));
}

void cma_cancel(struct shm_channel *channel, struct transfer *transfer)
{
    unsigned index = transfer->shm.claim % CMA_SLOTS;
    close_slot(word_of(channel, transfer), transfer);
    if (transfer->shm.is_sink)
        await_last_write(channel, transfer);
    else
        channel->cma_slots_in_use[index / 64] &= ~((uint64_t)1 << index % 64);
    transfer->shm.claim = 0;
}
