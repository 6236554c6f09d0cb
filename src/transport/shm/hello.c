#include "transport/shm/hello.h"

#include "base/fd.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { RING_FILE, SEGMENT_FILE };

union file_rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(HELLO_FILES * sizeof(int))];
};

int shm_hello_send(const struct shm_channel *channel, int fd)
{
    const struct shm *shm = channel->shm;
    struct local_hello text =
        local_hello_make(shm->config.address, &channel->address, &shm->config.job_key);
    int files[HELLO_FILES] = {[RING_FILE] = channel->ring_fd, [SEGMENT_FILE] = shm->segment_fd};
    union file_rights rights = {.space = {0}};
    rights.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof files), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), files, sizeof files);
    struct msghdr message = {.msg_iov = &(struct iovec){&text, sizeof text},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights};
    /* The files that all of a user's processes have in flight count against the soft limit. */
    int error;
    do
        error = sendmsg(fd, &message, MSG_NOSIGNAL) < 0 ? errno : 0;
    while (error == ETOOMANYREFS && fd_raise_limit());
    return -error;
}

/* A peer that closes with bytes unread leaves an error in front of its last messages. */
static ssize_t receive(int fd, struct msghdr *message, int flags)
{
    ssize_t got;
    while ((got = recvmsg(fd, message, flags)) < 0 && (errno == ECONNRESET || errno == EINTR))
        continue;
    return got < 0 ? -errno : got;
}

ssize_t shm_receive_plain(int fd, struct shm_hello *message)
{
    *message = (struct shm_hello){0};
    struct iovec text = {&message->text, sizeof message->text};
    return receive(fd, &(struct msghdr){.msg_iov = &text, .msg_iovlen = 1}, 0);
}

/* Returns how many came. */
static size_t map_files(const struct msghdr *message, struct shm_hello *hello)
{
    static const size_t sizes[] = {sizeof *hello->ring, sizeof *hello->segment};
    const struct cmsghdr *rights = CMSG_FIRSTHDR(message);
    size_t count = rights ? (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
    void *memory[HELLO_FILES] = {0};
    for (size_t i = 0; i < count && i < HELLO_FILES; i++) {
        int fd;
        memcpy(&fd, CMSG_DATA(rights) + i * sizeof fd, sizeof fd);
        shared_file_map(fd, sizes[i], &memory[i]);
        close(fd);
    }
    hello->ring = memory[RING_FILE];
    hello->segment = memory[SEGMENT_FILE];
    return count;
}

/* Reading a message drops the files for which there is no descriptor, but peeking does not. */
static ssize_t peek(int fd, struct shm_hello *hello)
{
    *hello = (struct shm_hello){0};
    union file_rights rights;
    struct msghdr message = {.msg_iov = &(struct iovec){&hello->text, sizeof hello->text},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights};
    ssize_t got = receive(fd, &message, MSG_PEEK | MSG_CMSG_CLOEXEC);
    if (got < 0 || map_files(&message, hello) >= HELLO_FILES || !(message.msg_flags & MSG_CTRUNC))
        return got;
    shm_hello_discard(hello);
    return -EMFILE;
}

ssize_t shm_hello_receive(int fd, struct shm_hello *hello)
{
    ssize_t got;
    while ((got = peek(fd, hello)) == -EMFILE && fd_raise_limit())
        continue;
    if (got > 0)
        shm_receive_plain(fd, &(struct shm_hello){0});
    else
        shm_hello_discard(hello);
    return got;
}

enum verdict shm_hello_check(const struct shm *shm, const struct shm_hello *hello)
{
    enum verdict verdict =
        local_hello_check(&hello->text, shm->config.address, &shm->config.job_key);
    bool lacks_files = !hello->ring || !hello->segment;
    return verdict == VERDICT_WELCOME && lacks_files ? VERDICT_NOT_WEFT : verdict;
}

void shm_hello_discard(struct shm_hello *hello)
{
    if (hello->ring)
        munmap(hello->ring, sizeof *hello->ring);
    if (hello->segment)
        munmap(hello->segment, sizeof *hello->segment);
    hello->ring = NULL;
    hello->segment = NULL;
}
