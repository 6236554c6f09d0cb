/* Changing and watching the network of tests/cluster, from inside a rank. */
#pragma once

#include "harness/traffic.h"

/* Runs a shell script on this rank's host, and fails the test if it fails. */
void shell(const char *script);

/* All ranks call this. Each runs the script with $H as the number of its host. */
void on_each_host(const char *script);

/* Adds a rule of nftables to this host's input, until the firewall is opened. */
void firewall(const char *rule);
void firewall_open(void);

int64_t bytes_sent_on(const char *interface);

/* Of this process's established TCP connections. A reset is seen at both ends. */
int connection_count(void);
int connections_using(const char *congestion_control);
void reset_connections(void);
