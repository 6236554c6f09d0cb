/* One message of over 4 GiB, in little memory: both buffers mostly repeat one window. */
#include "harness/traffic.h"

#include <sys/mman.h>
#include <unistd.h>

/* The window does not divide 2^32, so an offset that wraps brings the wrong bytes. */
static const size_t WINDOW = (size_t)3 * MIB, WINDOWS = 1368;

/* A sample of the receiver's windows are its own, with those at 2 GiB and from 4 GiB on. */
static bool is_sampled(size_t window)
{
    return window % 128 == 0 || window == ((size_t)1 << 31) / WINDOW ||
           window >= ((size_t)1 << 32) / WINDOW;
}

static uint8_t *map_windows(void)
{
    const int access = PROT_READ | PROT_WRITE;
    int file = memfd_create("window", 0);
    check_ok(ftruncate(file, (off_t)WINDOW));
    uint8_t *bytes =
        mmap(NULL, WINDOWS * WINDOW, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    check(bytes != MAP_FAILED);
    for (size_t i = 0; i < WINDOWS; i++)
        if (rank == 0 || !is_sampled(i))
            check(mmap(bytes + i * WINDOW, WINDOW, access, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
                       file, 0) != MAP_FAILED);
    close(file);
    return bytes;
}

TEST(message_over_4_gib, .seconds = 280, .measures = true)
{
    struct node node = join(0);
    struct request request;
    const size_t tail = 12345, size = (WINDOWS - 1) * WINDOW + tail;
    uint8_t *bytes = map_windows(), *last = bytes + size - tail;
    if (rank == 0) {
        pattern_fill(bytes, WINDOW, 1);
        start_send(&node, &request, 1, .bytes = bytes, .size = size);
        await(&node, &request);
    } else {
        blank_fill(last, WINDOW);
        start_recv(&node, &request, 0, .bytes = bytes, .size = WINDOWS * WINDOW);
        await(&node, &request);
        check_equal(request.entry.len, size);
        for (size_t i = 0; i < WINDOWS - 1; i++)
            if (is_sampled(i) || i == 1)
                pattern_check(bytes + i * WINDOW, WINDOW, 1);
        pattern_check(last, tail, 1);
        blank_check(last + tail, WINDOW - tail);
    }
    leave(&node);
}
