/* Finding a path on awkward networks, with no settings and no complaint. */
#include "faults/soak.h"

#define NO_ADDRESSES "for n in mgmt rail1 rail2; do ip address flush dev $n; done; "
#define IPV6_ADDRESSES "ip address add fd77:1::$H/64 dev rail1 nodad; "
#define LINK_LOCAL_ADDRESSES                                                                    \
    "for n in mgmt rail1 rail2; do ip address add fe80::$H:${#n}${n##*[a-z]}/64 dev $n nodad; " \
    "done; "

/* The other rank stays passive until the first message is there. */
static struct node join_dialled_by(int dialler)
{
    struct node node = node_join(DOZING);
    step("rank %d dials", dialler);
    if (rank == dialler)
        send_marker(&node, partner());
    else
        recv_marker(&node, ANYONE);
    return node;
}

static void talk_dialled_by(int dialler)
{
    struct node node = join_dialled_by(dialler);
    for (int i = 0; i < 3; i++)
        swap_burst(&node);
    leave(&node);
}

static void talk_with_each_dialling(void)
{
    talk_dialled_by(0);
    talk_dialled_by(1);
}

#define NETWORK(name, script)      \
    TEST(name, .on = TCP_IPV4)     \
    {                              \
        on_each_host(script);      \
        talk_with_each_dialling(); \
    }

NETWORK(bridge_with_one_address_on_every_host, "[ $H = 2 ] || cluster decoy")
NETWORK(unconnected_bridges_in_one_subnet,
        "[ $H = 2 ] || { cluster decoy; ip -n host2 address flush dev docker0;"
        "ip -n host2 address add 172.17.0.2/16 dev docker0; }")
NETWORK(plain_interface_with_one_address_on_every_host,
        "ip address flush dev mgmt; ip address add 10.0.2.15/24 dev mgmt")
NETWORK(two_dead_networks, "cluster cut host$H mgmt; cluster cut host$H rail1")
NETWORK(one_subnet_in_common, "ip address flush dev mgmt; ip address add 10.1$H.0.1/24 dev mgmt;"
                              "ip address flush dev rail1; ip address add 10.2$H.0.1/24 dev rail1")
NETWORK(addresses_without_a_subnet, NO_ADDRESSES "ip address add 10.$H.0.1/32 dev rail1;"
                                                 "ip route add 10.$((3 - H)).0.1 dev rail1")
NETWORK(
    routed_addresses_on_loopback,
    "ip address add 10.9.9.$H/32 dev lo; ip route add 10.9.9.$((3 - H)) dev rail1 src 10.9.9.$H;"
    "for n in mgmt rail2; do ip address flush dev $n; done;"
    "ip address add 10.$H.0.1/32 dev rail1; ip address del 10.77.1.$H/24 dev rail1")
NETWORK(aliases_on_a_dead_network,
        "for a in $(seq 40); do echo address add 10.1.$a.$H/24 dev mgmt label mgmt:$a; done |"
        "ip -batch -; cluster cut host$H mgmt; cluster cut host$H rail1")
NETWORK(ipv6_only, NO_ADDRESSES IPV6_ADDRESSES)
NETWORK(ipv6_only_with_a_dead_network,
        NO_ADDRESSES IPV6_ADDRESSES "ip address add fd77::$H/64 dev mgmt nodad;"
                                    "ip address add fd77:2::$H/64 dev rail2 nodad;"
                                    "cluster cut host$H mgmt")
NETWORK(ipv6_only_meets_dual_stack, "[ $H = 1 ] || { " NO_ADDRESSES "}; " IPV6_ADDRESSES)
NETWORK(ipv4_only_meets_dual_stack, "[ $H = 1 ] || " IPV6_ADDRESSES)
NETWORK(ipv6_link_local_only, NO_ADDRESSES LINK_LOCAL_ADDRESSES "cluster cut host$H mgmt")
NETWORK(ipv4_link_local_only, NO_ADDRESSES "ip address add 169.254.7.$H/16 dev rail2")

/* ---- More addresses than a name has room for ---- */

/* As under KVM or LXC. */
NETWORK(address_on_a_bridge_with_guests,
        NO_ADDRESSES "ip link add br0 up type bridge; ip link set rail1 master br0;"
                     "ip address add 10.77.1.$H/24 dev br0; for g in 1 2 3 4; do "
                     "ip link add vnet$g master br0 up type veth peer guest$g;"
                     "ip address add fe80::$H:$g/64 dev vnet$g nodad; ip link set guest$g up; done")

#define ONLY_RAIL2_WORKS "cluster cut host$H mgmt; cluster cut host$H rail1; "

NETWORK(many_dead_ports_and_the_address_of_the_host_name, "cluster clutter host$H 40")
NETWORK(many_dead_ports_and_a_neighbour_that_has_answered,
        ONLY_RAIL2_WORKS "cluster clutter host$H 40;"
                         "bash -c \"echo >/dev/udp/10.77.2.$((3 - H))/9\"")

/* Its receive names nobody, so only the inserted address can tell it whom to call. */
TEST(host_whose_name_omits_the_working_address_dials_back, .on = TCP_IPV4)
{
    on_each_host(ONLY_RAIL2_WORKS "[ $H = 1 ] || cluster clutter host2 40");
    talk_dialled_by(0);
}

TEST(dialling_back_in_vain_is_no_loss, .on = TCP_IPV4, .settings = {"FI_WEFT_PEER_TIMEOUT=1s"})
{
    if (rank == 0)
        shell("for a in $(seq 9); do ip address add 10.78.$a.1/24 dev rail2; done");
    else
        firewall("meta l4proto tcp reject with tcp reset");
    barrier();
    struct node node = node_join(DOZING);
    node_poll_for(&node, 2000);
    if (rank == 1)
        firewall_open();
    barrier();
    swap_burst(&node);
    leave(&node);
}

/* ---- Firewalls and routers ---- */

static void talk_through_firewall(const char *rule_at_host2)
{
    if (rank == 1)
        firewall(rule_at_host2);
    talk_with_each_dialling();
}

TEST(networks_that_carry_one_direction, .on = TCP_IPV4)
{
    talk_through_firewall("iifname { mgmt, rail1 } drop");
}

TEST(networks_that_refuse, .on = TCP_IPV4)
{
    talk_through_firewall("iifname { mgmt, rail1 } reject with tcp reset");
}

TEST(dual_stack_with_ipv4_blocked, .on = TCP_IPV4)
{
    on_each_host(IPV6_ADDRESSES);
    talk_through_firewall("meta nfproto ipv4 drop");
}

TEST(dual_stack_with_ipv6_blocked, .on = TCP_IPV4)
{
    on_each_host(IPV6_ADDRESSES);
    talk_through_firewall("meta nfproto ipv6 drop");
}

TEST(host_that_can_only_dial_out, .on = TCP_IPV4)
{
    if (rank == 1)
        firewall("ct state new drop");
    struct node node = node_join(DOZING);
    if (rank == 0)
        send_pattern(&node, 1, LARGE, 1);
    else
        recv_pattern(&node, 0, LARGE, 1);
    leave(&node);
}

/* Host 1 is only on rail1 and host 2 only on rail2, with host 3 between them. */
static void route_through_host3(void)
{
    /* One writer: with two at once, the kernel may show 1 here and yet forward on no interface. */
    if (rank == 0)
        shell("cluster on host3 sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'");
    on_each_host(NO_ADDRESSES "ip address add 10.77.$H.$H/24 dev rail$H;"
                              "ip route add 10.77.$((3 - H)).0/24 via 10.77.$H.3");
}

TEST(subnets_joined_by_a_router, .on = TCP_IPV4)
{
    route_through_host3();
    talk_with_each_dialling();
}

TEST(peer_behind_nat_dials_first_and_again_after_a_reset, .on = TCP_IPV4, .may_log = true)
{
    route_through_host3();
    if (rank == 1)
        shell("ip route del 10.77.1.0/24; cluster on host3 nft 'table ip nat { chain out {"
              "type nat hook postrouting priority 100; masquerade; }; }'");
    struct node node = join_dialled_by(0);
    swap_burst(&node);
    check_equal(times_logged("weft"), 0);
    barrier();
    if (rank == 1)
        reset_connections();
    swap_burst(&node);
    leave(&node);
}

TEST(host_without_a_network_runs_its_own_ranks, .on = TCP_IPV4 | TCP_LOCAL, .hosts = {1, 1})
{
    if (rank == 0)
        shell(NO_ADDRESSES);
    barrier();
    talk_with_each_dialling();
}

/* ---- With settings ---- */

static void talk_on_rail2_alone(void)
{
    struct node node = node_join(DOZING);
    soak_until_used(&node, "rail2");
    soak_for(&node, 300);
    trickle_until(&node, connection_count() == 1); /* both ranks may have dialled */
    check_at_most(bytes_sent_on("mgmt") + bytes_sent_on("rail1"), 4 * KIB);
    leave(&node);
}

#define CHOICE(name, value)                                          \
    TEST(name, .on = TCP_IPV4, .settings = {"FI_WEFT_IFACE=" value}) \
    {                                                                \
        talk_on_rail2_alone();                                       \
    }

CHOICE(interface_chosen_by_glob, "r*2")
CHOICE(interface_chosen_by_block, "10.77.2.0/24")
CHOICE(interface_chosen_by_exclusion, "^mgmt, 10.77.1.0/24")

TEST(chosen_interfaces_share_an_address, .on = TCP_IPV4, .settings = {"FI_WEFT_IFACE=rail*"})
{
    on_each_host(NO_ADDRESSES "for n in 1 2; do ip address add 10.$H.0.1/32 dev rail$n; done;"
                              "ip route add 10.$((3 - H)).0.1 dev rail2");
    talk_with_each_dialling();
}

TEST(choice_of_no_interface_fails_start_up, .ranks = 1, .on = TCP_IPV4, .may_log = true,
     .settings = {"FI_WEFT_IFACE=eth9"})
{
    struct node node;
    check(node_try_open(&node, DOZING) < 0);
    check(logged("FI_WEFT_IFACE selects no interface"));
    node_close(&node);
}

TEST(firewall_that_admits_only_the_chosen_ports, .on = TCP_IPV4,
     .settings = {"FI_WEFT_PORTS=24000-24003"})
{
    firewall("ct state new tcp dport != 24000-24003 drop");
    talk_with_each_dialling();
}
