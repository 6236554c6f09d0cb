#include "base/fair_lock.h"

union state {
    uint64_t word;
    struct {
        uint16_t next_turn, turn; /* of writers; equal when there is none */
        uint16_t readers, waiting_readers;
    };
};

static union state load(struct fair_lock *lock)
{
    return (union state){atomic_load(&lock->word)};
}

/* Failing, it brings `old` up to date. */
static bool replace(struct fair_lock *lock, union state *old, union state new)
{
    return atomic_compare_exchange_strong(&lock->word, &old->word, new.word);
}

struct fair_request fair_lock_request(struct fair_lock *lock, bool is_exclusive)
{
    for (union state old = load(lock);;) {
        union state new = old;
        bool has_writers = old.next_turn != old.turn;
        struct fair_request request = {is_exclusive, !has_writers, old.turn};
        if (is_exclusive) {
            request.turn = new.next_turn++;
            request.is_held &= old.readers == 0;
        } else if (has_writers) {
            new.waiting_readers++;
        } else {
            new.readers++;
        }
        if (replace(lock, &old, new))
            return request;
    }
}

/* A writer's turn has come once the readers have left: no other can enter until it releases. */
bool fair_lock_try(struct fair_lock *lock, struct fair_request *request, bool overtakes)
{
    for (union state old = load(lock); !request->is_held;) {
        if (request->is_exclusive)
            return request->is_held = old.turn == request->turn && old.readers == 0;
        if (old.turn != request->turn)
            return request->is_held = true; /* the writer has counted it in */
        if (!overtakes || old.readers == 0)
            return false;
        union state new = old;
        new.waiting_readers--;
        new.readers++;
        request->is_held = replace(lock, &old, new);
    }
    return true;
}

void fair_lock_release(struct fair_lock *lock, struct fair_request request)
{
    for (union state old = load(lock);;) {
        union state new = old;
        if (request.is_exclusive) {
            new.turn++;
            new.readers = old.waiting_readers;
            new.waiting_readers = 0;
        } else {
            new.readers--;
        }
        if (replace(lock, &old, new))
            return;
    }
}
