/* For test_capture.py: each kind of traffic carries a word of its own, again and again, until the
 * file `stop` exists. */
#include "checks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORD = 8, WORDS = 64 * KIB };

static void *repeated(const char word[WORD])
{
    char *bytes = allocate((size_t)WORDS * WORD);
    for (size_t i = 0; i < WORDS; i++)
        memcpy(bytes + i * WORD, word, WORD);
    return bytes;
}

void check_known_payload(void)
{
    enter_meeting_place();
    void *message = repeated("message!"), *put = repeated("put-put!");
    void *atomic = repeated("atomics!"), *collective = repeated("collect!"),
         *in = repeated("        "), *exposed = repeated("        ");
    MPI_Win window;
    MPI_Win_create(exposed, (MPI_Aint)WORDS * WORD, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock_all(0, window);
    for (int other = 1 - rank, is_done = 0; !is_done; usleep(10 * 1000)) {
        for (int count = 1; count <= WORDS; count *= 256) {
            MPI_Sendrecv(message, count, MPI_UINT64_T, other, 0, in, count, MPI_UINT64_T, other, 0,
                         WORLD, MPI_STATUS_IGNORE);
            MPI_Put(put, count, MPI_UINT64_T, other, 0, count, MPI_UINT64_T, window);
            MPI_Win_flush(other, window);
            MPI_Fetch_and_op(atomic, in, MPI_UINT64_T, other, 0, MPI_REPLACE, window);
            MPI_Win_flush(other, window);
            MPI_Allreduce(collective, in, count, MPI_UINT64_T, MPI_MAX, WORLD);
        }
        is_done = access("stop", F_OK) == 0;
        MPI_Bcast(&is_done, 1, MPI_INT, 0, WORLD);
        if (rank == 0)
            puts("round");
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    void *all[] = {message, put, atomic, collective, in, exposed};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        free(all[i]);
}
