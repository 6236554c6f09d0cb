# shellcheck shell=bash
# Sourced by the tests that start ring.c in different ways, inside tests/cluster. $WEFT is the command.

[[ -d /run/cluster ]] || { echo "$0: this works only inside 'tests/cluster run'" >&2 && exit 2; }
cd "$TMPDIR" || exit
unset FI_PROVIDER FI_PROVIDER_PATH
export FI_WEFT_STATS=$TMPDIR/stats

fail() {
  printf '%s\n' "$@"
  exit 1
}

# slots FIRST SECOND   Sets `hosts` to the options of $MPIEXEC for so many on each host.
# shellcheck disable=SC2034
slots() {
  printf 'host1:%s\nhost2:%s\n' "$@" >machines
  hosts=(-machinefile "$PWD/machines") # Intel MPI ignores the counts in -hosts
  [[ $("$MPIEXEC" --version) != *Open* ]] || hosts=(--host "host1:$1,host2:$2" --bind-to none)
}

# prints TEXT COMMAND...   It must succeed, and print that.
prints() {
  local output
  echo "${*:2}"
  rm -rf "$FI_WEFT_STATS"
  output=$(timeout 60 "${@:2}" 2>&1 </dev/null) || fail "$output" "That failed"
  [[ $output == *"$1"* ]] || fail "$output" "That lacks '$1'"
}

# spawns COMMAND...   It must succeed in spawning. The status is for tests/mpi/spawning.
spawns() {
  (prints '' "$@" spawn) || exit 75
}

# sent_on_weft COUNT TRANSPORT   So many processes of the last job did, by their own statistics.
sent_on_weft() {
  local count
  count=$(grep -l "\"transport\": \"$2\"" "$TMPDIR"/stats/*.json |
    xargs -r grep -ho '"process": "[0-9a-f]*"' | sort -u | wc -l) || true
  ((count == $1)) || fail "$count processes used weft's $2, not $1"
}
