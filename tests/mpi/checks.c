/* Usage: mpi-checks NAME... */
#include "checks.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    void (*run)(void);
} checks[] = {
    {"sizes", check_sizes},
    {"huge", check_huge},
    {"truncation", check_truncation},
    {"probes", check_probes},
    {"cancel", check_cancel},
    {"synchronous", check_synchronous},
    {"unexpected", check_unexpected},
    {"requests", check_requests},
    {"tests", check_tests},
    {"threads", check_threads},
    {"datatypes", check_datatypes},
    {"communicators", check_communicators},
    {"spawn", check_spawn},
    {"absent_sender", check_absent_sender},
    {"completed_sends", check_completed_sends},
    {"early_exit", check_early_exit},
    {"fork", check_fork},
    {"crowded", check_crowded},
    {"windows", check_windows},
    {"shared_window", check_shared_window},
    {"absent_target", check_absent_target},
    {"reductions", check_reductions},
    {"exclusion", check_exclusion},
    {"fairness", check_fairness},
    {"overtaking", check_overtaking},
    {"absent_lock", check_absent_lock},
    {"window_threads", check_window_threads},
    {"many_windows", check_many_windows},
    {"shared_layout", check_shared_layout},
    {"window_hints", check_window_hints},
    {"huge_window", check_huge_window},
    {"window_errors", check_window_errors},
    {"attachments", check_attachments},
    {"lost_target", check_lost_target},
    {"same_bits", check_same_bits},
    {"overlap", check_overlap},
    {"many_communicators", check_many_communicators},
    {"collective_threads", check_collective_threads},
    {"unusual_arguments", check_unusual_arguments},
    {"known_payload", check_known_payload},
    {"idup", check_idup},
    {"disagreement", check_disagreement},
    {"huge_collectives", check_huge_collectives},
    {"death_in_collective", check_death_in_collective},
    {"predefined_reductions", check_predefined_reductions},
};

int main(int argc, char **argv)
{
    start(&argc, &argv);
    EXPECT(argc > 1, "name a check");
    for (int i = 1; i < argc; i++) {
        size_t c = 0;
        while (c < COUNT_OF(checks) && strcmp(argv[i], checks[c].name) != 0)
            c++;
        EXPECT(c < COUNT_OF(checks), "there is no check named %s", argv[i]);
        if (i > 1) /* the first check starts with no connection made */
            MPI_Barrier(WORLD);
        if (rank == 0)
            printf("checking %s\n", argv[i]);
        checks[c].run();
    }
    return MPI_Finalize();
}
