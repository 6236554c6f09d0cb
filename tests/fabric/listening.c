/* Where weft listens. */
#include "harness/traffic.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

enum { DESCRIPTORS_MAX = 1024, LOW_PORT = 24000 };

struct listeners {
    int local, tcp;
    uint16_t port;
};

static struct listeners find_listeners(void)
{
    struct listeners found = {0};
    for (int fd = 0; fd < DESCRIPTORS_MAX; fd++) {
        int listening = 0;
        struct sockaddr_in6 address = {0}; /* both families have the port in one place */
        socklen_t flag_size = sizeof listening, size = sizeof address;
        if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &flag_size) != 0 || !listening)
            continue;
        check_ok(getsockname(fd, (struct sockaddr *)&address, &size));
        if (address.sin6_family == AF_UNIX) {
            found.local++;
        } else {
            found.tcp++;
            found.port = ntohs(address.sin6_port);
        }
    }
    return found;
}

static bool answers(const char *ip, uint16_t port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    check_equal(inet_pton(AF_INET, ip, &address.sin_addr), 1);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0)
        fail_rank("cannot open a socket");
    bool connected = connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
    close(fd);
    return connected;
}

TEST(shared_memory_alone_opens_no_port, .ranks = 1, .on = TCP_LOCAL,
     .settings = {"FI_WEFT_TRANSPORTS=shm"})
{
    struct node node = join(0);
    check_equal(find_listeners().tcp, 0);
    check_equal(find_listeners().local, 1);
    node_close(&node);
}

TEST(tcp_listens_only_on_the_chosen_interface, .ranks = 1, .on = TCP_LOCAL,
     .settings = {"FI_WEFT_IFACE=rail1"})
{
    struct node node = join(0);
    struct listeners listeners = find_listeners();
    check_equal(listeners.local, 0);
    check(answers("10.77.1.1", listeners.port));
    check(!answers("10.77.0.1", listeners.port));
    check(!answers("10.77.2.1", listeners.port));
    node_close(&node);
    check(!answers("10.77.1.1", listeners.port));
}

TEST(job_follows_another_in_the_same_ports, .on = ANY_TCP,
     .settings = {"FI_WEFT_PORTS=24000-24001"})
{
    for (int round = 0; round < 4; round++) {
        step("job %d", round);
        struct node node = join(0);
        check_equal(find_listeners().port & ~1, LOW_PORT);
        swap_every_size_class(&node);
        leave(&node);
        barrier();
    }
}

TEST(running_out_of_ports_names_the_setting, .ranks = 1, .on = TCP_LOCAL, .may_log = true,
     .settings = {"FI_WEFT_PORTS=24002-24002"})
{
    struct node first = join(0), second;
    check(node_try_open(&second, first.options) < 0);
    check(logged("FI_WEFT_PORTS"));
    node_close(&second);
    node_close(&first);
}
