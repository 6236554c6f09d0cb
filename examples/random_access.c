/* Adds to random words of a table that is spread over all PEs, and checks every word.
 * Usage: random_access [LOG2_WORDS_PER_PE]. Plain OpenSHMEM: nothing here knows of weft. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { UPDATES_PER_WORD = 4 };

static int me, pes;
static uint64_t *table, words;

/* SplitMix64's output function. Any PE can work out any update from its number. */
static uint64_t update_number(uint64_t number)
{
    uint64_t bits = (number + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static int owner_of(uint64_t update)
{
    return (int)((update >> 32) % (uint64_t)pes);
}

static uint64_t *word_of(uint64_t update)
{
    return &table[update & (words - 1)];
}

static double seconds_now(void)
{
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static double run_updates(uint64_t total)
{
    double start = seconds_now();
    for (uint64_t number = (uint64_t)me; number < total; number += (uint64_t)pes) {
        uint64_t update = update_number(number);
        shmem_atomic_add(word_of(update), update, owner_of(update));
    }
    shmem_barrier_all();
    return seconds_now() - start;
}

/* Each PE takes back, by itself, all that its words should have received. */
static long count_wrong_words(uint64_t total)
{
    static long wrong;
    for (uint64_t number = 0; number < total; number++) {
        uint64_t update = update_number(number);
        if (owner_of(update) == me)
            *word_of(update) -= update;
    }
    for (uint64_t i = 0; i < words; i++)
        wrong += table[i] != 0;
    shmem_sum_reduce(SHMEM_TEAM_WORLD, &wrong, &wrong, 1);
    return wrong;
}

int main(int argc, char **argv)
{
    char *rest = "";
    long log_words = argc > 1 ? strtol(argv[1], &rest, 10) : 20;
    if (argc > 2 || *rest || log_words < 1 || log_words > 32) {
        fprintf(stderr, "usage: random_access [LOG2_WORDS_PER_PE], from 1 to 32\n");
        return 2;
    }
    shmem_init();
    me = shmem_my_pe();
    pes = shmem_n_pes();
    words = (uint64_t)1 << log_words;
    table = shmem_calloc(words, sizeof *table);
    if (!table) {
        fprintf(stderr, "the table does not fit: raise SHMEM_SYMMETRIC_SIZE\n");
        shmem_global_exit(1);
    }
    uint64_t total = UPDATES_PER_WORD * words * (uint64_t)pes;
    double seconds = run_updates(total);
    long wrong = count_wrong_words(total);
    if (me == 0)
        printf("%d PEs made %.1f million updates a second, and %ld words are wrong\n", pes,
               (double)total / seconds * 1e-6, wrong);
    shmem_free(table);
    shmem_finalize();
    return wrong != 0;
}
