#include "access/window.h"
#include "provider/deprecated.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum { MARGIN = 64 };

static void drive(struct node *node)
{
    (void)fi_cq_read(node->cq, NULL, 0);
}

static void drive_and_yield(void *node)
{
    drive(node);
    sched_yield();
}

void settle_ranks(struct node *node)
{
    drive(node);
    barrier_calling(drive_and_yield, node);
    drive(node);
}

void settle_idly(struct node *node)
{
    drive(node);
    barrier_calling(NULL, NULL);
    drive(node);
}

struct window window_open(struct node *node, size_t size, uint64_t rights)
{
    static uint64_t last_key;
    uint8_t *memory = malloc(MARGIN + size + MARGIN);
    if (!memory)
        fail_rank("no memory for %zu bytes", size);
    blank_fill(memory, MARGIN + size + MARGIN);
    struct window window = {
        .bytes = memory + MARGIN, .words = (uint64_t *)(memory + MARGIN), .size = size};
    check_ok(
        fi_mr_reg(node->domain, window.bytes, size, rights, 0, ++last_key, 0, &window.mr, NULL));

    int mode = node->info->domain_attr->mr_mode;
    bool is_virtual = mode == FI_MR_BASIC || mode & FI_MR_VIRT_ADDR;
    struct place own = {rank, fi_mr_key(window.mr), is_virtual ? (uintptr_t)window.bytes : 0};
    for (int to = 0; to < ranks; to++)
        tell(to, &own, sizeof own);
    for (int from = 0; from < ranks; from++)
        hear(from, &window.places[from], sizeof own);
    settle_ranks(node);
    return window;
}

struct window window_of_zeros(struct node *node, size_t words)
{
    struct window window = window_open(node, words * sizeof(uint64_t), ALL_RIGHTS);
    memset(window.bytes, 0, window.size);
    settle_ranks(node);
    return window;
}

void window_free(struct window *window)
{
    if (window->mr)
        check_ok(fi_close(&window->mr->fid));
    blank_check(window->bytes - MARGIN, MARGIN);
    blank_check(window->bytes + window->size, MARGIN);
    free(window->bytes - MARGIN);
}

void window_close(struct node *node, struct window *window)
{
    settle_ranks(node);
    window_free(window);
}

void leave_window(struct node *node, struct window *window)
{
    window_close(node, window);
    node_leave(node);
}

struct place place_in(const struct window *window, int owner, size_t offset)
{
    struct place place = window->places[owner];
    place.address += offset;
    return place;
}

typedef ssize_t access_call(struct fid_ep *, const struct fi_msg_rma *, uint64_t);

static void post_access(struct node *node, struct request *request, struct access access,
                        access_call *call)
{
    struct iovec piece = {access.bytes, access.size};
    struct fi_rma_iov far = {access.place.address, access.size, access.place.key};
    struct fi_msg_rma message = {&piece, NULL, 1,       node->peers[access.place.rank],
                                 &far,   1,    request, access.data};
    request->done = false;
    post(node, call(node->ep, &message, access.flags));
}

void post_write(struct node *node, struct request *request, struct access access)
{
    post_access(node, request, access, fi_writemsg);
}

void post_read(struct node *node, struct request *request, struct access access)
{
    post_access(node, request, access, fi_readmsg);
}

int write_pattern(struct node *node, struct place place, size_t size, uint64_t seed)
{
    struct request request;
    uint8_t *bytes = pattern_new(size, seed);
    post_write(node, &request,
               (struct access){place, bytes, size, .flags = FI_COMPLETION | FI_DELIVERY_COMPLETE});
    int error = request_wait(node, &request);
    guarded_free(bytes, size);
    return error;
}

int read_pattern(struct node *node, struct place place, size_t size, uint64_t seed)
{
    struct request request;
    uint8_t *bytes = blank_new(size);
    post_read(node, &request, (struct access){place, bytes, size, .flags = FI_COMPLETION});
    int error = request_wait(node, &request);
    if (error)
        blank_check(bytes, size);
    else
        pattern_check(bytes, size, seed);
    guarded_free(bytes, size);
    return error;
}

void start_add(struct node *node, struct request *request, struct place place,
               const uint64_t *amount, uint64_t *old)
{
    fi_addr_t to = node->peers[place.rank];
    request->done = false;
    if (old)
        post(node, fi_fetch_atomic(node->ep, amount, 1, NULL, old, NULL, to, place.address,
                                   place.key, FI_UINT64, FI_SUM, request));
    else
        post(node, fi_atomic(node->ep, amount, 1, NULL, to, place.address, place.key, FI_UINT64,
                             FI_SUM, request));
}

uint64_t draw(struct node *node, struct place place)
{
    struct request request;
    uint64_t one = 1, old = UINT64_MAX;
    start_add(node, &request, place, &one, &old);
    check_ok(request_wait(node, &request));
    return old;
}

void await_count(struct fid_cntr *counter, uint64_t count)
{
    while (fi_cntr_read(counter) < count)
        sched_yield();
    check_equal(fi_cntr_read(counter), count);
}
