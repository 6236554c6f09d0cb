#include "faults/stranger.h"
#include "harness/bytes.h"
#include "harness/job.h"
#include "harness/process.h"
#include "proto/handshake.h"

#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

enum { CROWD = 600 };

struct door tcp_door(int at_host, uint16_t port)
{
    struct door door = {.size = sizeof(struct sockaddr_in), .type = SOCK_STREAM};
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(port),
                                  .sin_addr.s_addr = htonl(inet_network("10.77.0.0") + at_host)};
    memcpy(&door.address, &address, sizeof address);
    return door;
}

static int open_socket(const struct door *door)
{
    int fd = socket(door->address.ss_family, door->type, 0);
    if (fd < 0)
        fail_rank("cannot open a socket");
    return fd;
}

static int knock(const struct door *door)
{
    int fd = open_socket(door);
    check_ok(connect(fd, (const struct sockaddr *)&door->address, door->size));
    return fd;
}

static size_t hear_out(int fd, void *answer, size_t room)
{
    size_t size = 0;
    for (ssize_t got; (got = recv(fd, (char *)answer + size, room - size, 0)) > 0;)
        size += (size_t)got;
    check(size < room);
    close(fd);
    return size;
}

static size_t say_and_hear_out(const struct door *door, const void *words, size_t size)
{
    char answer[KIB];
    int fd = knock(door);
    send(fd, words, size, MSG_NOSIGNAL);
    return hear_out(fd, answer, sizeof answer);
}

void stay_silent_or_dawdle(const struct door *door)
{
    struct hello hello = {.preamble = {.magic = "weft", .version = WIRE_VERSION}};
    char answer[KIB];
    int silent = knock(door);
    struct pollfd slow = {.fd = knock(door), .events = POLLIN};
    for (size_t sent = 0; poll(&slow, 1, 500) == 0; sent++) {
        check(sent < sizeof hello - 1);
        send(slow.fd, (char *)&hello + sent, 1, MSG_NOSIGNAL);
    }
    check_at_most(hear_out(slow.fd, answer, sizeof answer), sizeof(struct preamble));
    check_equal(hear_out(silent, answer, sizeof answer), 0);
}

void scan(const struct door *door)
{
    for (int i = 0; i < CROWD; i++) {
        struct linger reset = {.l_onoff = i % 2};
        int fd = knock(door);
        check_ok(setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset));
        close(fd);
    }
}

void talk_nonsense(const struct door *door)
{
    static const char request[] = "GET / HTTP/1.1\r\nHost: host1\r\n\r\n";
    static const struct preamble opening = {.magic = "weft", .version = WIRE_VERSION};
    static char noise[64 * KIB];
    check_at_most(say_and_hear_out(door, request, sizeof request - 1), sizeof opening);
    for (int i = 0; i < 100; i++) {
        pattern_fill(noise, sizeof noise, i);
        if (i % 2 && door->address.ss_family == AF_INET)
            memcpy(noise, &opening, sizeof opening);
        check_at_most(say_and_hear_out(door, noise, sizeof noise), sizeof opening);
    }
}

void crowd_in(const struct door *door)
{
    int crowd[CROWD];
    for (int i = 0; i < CROWD; i++)
        crowd[i] = knock(door);
    char answer[KIB];
    for (int i = 0; i < CROWD - 2 * UNPROVEN_MAX; i++)
        check_equal(hear_out(crowd[i], answer, sizeof answer), 0);
    for (int i = CROWD - 2 * UNPROVEN_MAX; i < CROWD; i++)
        close(crowd[i]);
}

static const struct preamble next_version = {.magic = "weft", .version = WIRE_VERSION + 1};

void speak_next_version(const struct door *door)
{
    struct preamble answer[2];
    int fd = knock(door);
    check_equal(send(fd, &next_version, sizeof next_version, 0), sizeof next_version);
    check_equal(hear_out(fd, answer, sizeof answer), sizeof *answer);
    check_equal(answer->version, WIRE_VERSION);
    check_equal(answer->verdict, VERDICT_OTHER_VERSION);
}

int listen_as_mock(void)
{
    struct door door = tcp_door(host, MOCK_PORT);
    int fd = open_socket(&door);
    check_ok(bind(fd, (struct sockaddr *)&door.address, door.size));
    check_ok(listen(fd, CROWD));
    return fd;
}

void answer_in_next_version(int listener, int caller)
{
    while (!has_announced(caller)) {
        if (poll(&(struct pollfd){listener, POLLIN, 0}, 1, 10) <= 0)
            continue;
        int fd = accept(listener, NULL, NULL);
        recv(fd, &(struct hello){0}, sizeof(struct hello), MSG_WAITALL);
        send(fd, &next_version, sizeof next_version, MSG_NOSIGNAL);
        close(fd);
    }
}

static void pass_on(int from, int to, void *message, size_t size)
{
    check_equal(recv(from, message, size, MSG_WAITALL), size);
    check_equal(send(to, message, size, 0), size);
}

void record_and_replay(int listener, const struct door *door)
{
    struct PACKED {
        struct hello hello;
        struct sealed_introduction introduction;
    } said;
    struct sealed_introduction answer;
    int dialler = accept(listener, NULL, NULL), acceptor = knock(door);
    pass_on(dialler, acceptor, &said.hello, sizeof said.hello);
    pass_on(acceptor, dialler, &answer, sizeof(struct challenge));
    pass_on(dialler, acceptor, &said.introduction, sizeof said.introduction);
    pass_on(acceptor, dialler, &answer, sizeof answer);
    close(dialler);
    close(acceptor);
    for (int i = 0; i < 20; i++, sleep_ms(10))
        check_equal(say_and_hear_out(door, &said, sizeof said), sizeof(struct challenge));
}
