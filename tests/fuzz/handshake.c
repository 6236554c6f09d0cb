/* Both roles of the handshake: against a stranger's bytes, which must never open a session, and
 * against a peer that has the keys and says anything of itself. */
#include "rig.h"

#include "base/clock.h"
#include "engine/peer.h"

static void meet_stranger(struct input *input, enum role role)
{
    (role == ROLE_DIALLER ? rig_accept : rig_dial)();
    while (input->left > 0) {
        uint8_t bytes[UINT8_MAX];
        size_t size = take_byte(input);
        take(input, bytes, size);
        rig_feed(bytes, size);
    }
    const struct peer *peer =
        map_get(&rig.worker->identity.peers, address_id(&rig.far_address).words[0]);
    if (role == ROLE_DIALLER)
        require(rig.worker->identity.channels == 0);
    else
        require(peer && peer->channel && !channel_was_answered(peer->channel));
}

/* The input is a list of changes to an honest introduction, which keeps most of it plausible. */
static void meet_liar(struct input *input, enum role role)
{
    struct introduction introduction = rig_honest_introduction();
    while (input->left > 0) {
        uint16_t place;
        take(input, &place, sizeof place);
        ((uint8_t *)&introduction)[place % sizeof introduction] = take_byte(input);
    }
    rig_introduce(role, &introduction);
}

static void check_local_hello(struct input input)
{
    struct local_hello hello;
    take(&input, &hello, sizeof hello);
    require(local_hello_check(&hello, &rig.address, &(struct key){{1}}) != VERDICT_WELCOME);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    uint8_t choice = take_byte(&input);
    rig_open();
    check_local_hello(input);
    (choice & 2 ? meet_liar : meet_stranger)(&input, choice & 1 ? ROLE_DIALLER : ROLE_ACCEPTOR);
    rig_pass_time(20 * SEC);
    rig_close();
    return 0;
}
