/* An echo server and its client, each asleep in epoll until there is something to do.
 *
 *   cc echo.c -o echo -lfabric
 *   ./echo 7471           serves on that port
 *   ./echo HOST 7471      sends its input to the server, and prints what comes back
 *
 * The client finds the server by name, and the server learns of a client from its first message. */
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#define TRY(call) require(#call, call)

static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *av;
static struct fid_cq *cq;
static struct fid_ep *ep;
static int epoll;
static char line[1024];

static void require(const char *what, ssize_t result)
{
    if (result < 0) {
        fprintf(stderr, "%s: %s\n", what, fi_strerror((int)-result));
        exit(EXIT_FAILURE);
    }
}

static void open_endpoint(const char *host, const char *port)
{
    struct fi_info *hints = fi_allocinfo();
    hints->caps = FI_MSG | FI_SOURCE | FI_SOURCE_ERR;
    hints->ep_attr->type = FI_EP_RDM;
    hints->fabric_attr->prov_name = strdup("weft");
    TRY(fi_getinfo(FI_VERSION(1, 17), host, port, host ? 0 : FI_SOURCE, hints, &info));
    fi_freeinfo(hints);

    struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
    TRY(fi_fabric(info->fabric_attr, &fabric, NULL));
    TRY(fi_domain(fabric, info, &domain, NULL));
    TRY(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL));
    TRY(fi_cq_open(domain, &cq_attr, &cq, NULL));
    TRY(fi_endpoint(domain, info, &ep, NULL));
    TRY(fi_ep_bind(ep, &av->fid, 0));
    TRY(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
    TRY(fi_enable(ep));

    int fd;
    TRY(fi_control(&cq->fid, FI_GETWAIT, &fd));
    epoll = epoll_create1(EPOLL_CLOEXEC);
    TRY(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) ? -errno : 0);
}

static void close_endpoint(void)
{
    struct fid *objects[] = {&ep->fid, &cq->fid, &av->fid, &domain->fid, &fabric->fid, NULL};
    for (struct fid **object = objects; *object; object++)
        TRY(fi_close(*object));
    fi_freeinfo(info);
}

/* Sleeps until the posted receive completes, and returns the message's length. */
static size_t await_line(fi_addr_t *sender)
{
    for (;;) {
        struct fi_cq_msg_entry entry;
        struct fi_cq_err_entry error = {0};
        ssize_t count = fi_cq_readfrom(cq, &entry, 1, sender);
        if (count == 1)
            return entry.len;
        if (count == -FI_EAVAIL) {
            TRY(fi_cq_readerr(cq, &error, 0));
            if (error.err != FI_EADDRNOTAVAIL)
                require("a transfer", -error.err);
            TRY(fi_av_insert(av, error.err_data, 1, sender, 0, NULL)); /* a new client */
            return error.len;
        }
        /* Sleeping is safe only after fi_trywait has agreed to it. */
        if (fi_trywait(fabric, &(struct fid *){&cq->fid}, 1) == FI_SUCCESS)
            epoll_wait(epoll, &(struct epoll_event){0}, 1, -1);
    }
}

static size_t receive_line(fi_addr_t *sender)
{
    TRY(fi_recv(ep, line, sizeof line, NULL, FI_ADDR_UNSPEC, NULL));
    return await_line(sender);
}

static void serve(void)
{
    for (;;) {
        fi_addr_t client;
        size_t length = receive_line(&client);
        TRY(fi_inject(ep, line, length, client));
    }
}

static void converse(void)
{
    fi_addr_t server, sender;
    TRY(fi_av_insert(av, info->dest_addr, 1, &server, 0, NULL));
    while (fgets(line, sizeof line, stdin)) {
        TRY(fi_inject(ep, line, strlen(line), server));
        memset(line, 0, sizeof line);
        fwrite(line, 1, receive_line(&sender), stdout);
    }
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 3) {
        fprintf(stderr, "usage: %s [HOST] PORT\n", argv[0]);
        return EXIT_FAILURE;
    }
    open_endpoint(argc == 3 ? argv[1] : NULL, argv[argc - 1]);
    if (argc == 2)
        serve();
    else
        converse();
    close_endpoint();
    return EXIT_SUCCESS;
}
