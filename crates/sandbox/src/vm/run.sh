#!/bin/sh
# Runs one command in the guest. Arguments: the file for this process's id, a folder, the command.
cd "$2" || exit
note=$1
shift 2

user=$(id -u)
while IFS=: read -r name _ id _ _ home _; do
  [ "$id" != "$user" ] || export HOME="$home" USER="$name" LOGNAME="$name"
done </etc/passwd

# msb waits until its pipes are closed, which a server in the background would never do. So the
# command gets pipes of ours (6 and 8), and two relays copy from their other ends (5 and 7).
trap '' HUP INT QUIT TERM USR1 USR2
if [ -t 1 ]; then
  relays=
  exec 6>&1 8>&2 2>/dev/null
else
  out=/dev/shm/${note##*/}.out err=/dev/shm/${note##*/}.err
  mkfifo -m 600 "$out" "$err" || exit
  # shellcheck disable=SC2094 # They are pipes. With 4 open, opening either end does not block.
  exec 4<>"$out" 5<"$out" 6>"$out" 4<>"$err" 7<"$err" 8>"$err" 4>&-
  rm "$out" "$err"
  dd bs=65536 <&5 2>/dev/null 6>&- 8>&- &
  relays=$!
  dd bs=65536 <&7 >&2 2>/dev/null 6>&- 8>&- &
  relays="$relays $!"
  exec >/dev/null 2>&1
fi

# msb gives 255 for every death by a signal, so this shell outlives the command and gives 128+N.
trap : HUP INT QUIT TERM USR1 USR2
# Kept open: once made, the file is the host's user's, and another user could not open it again.
exec 9>"$note"
echo $$ >&9
(exec "$@" >&6 2>&8 5<&- 6>&- 7<&- 8>&- 9>&-)
status=$?
exec 6>&- 8>&-

# A relay that has ended, or is waiting for more, has passed on all that the command wrote.
for relay in $relays; do
  while read -r _ _ state _ <"/proc/$relay/stat" && [ "$state" != Z ]; do
    read -r place <"/proc/$relay/wchan"
    case $place in
    *pipe_read) kill -KILL "$relay" && is_held=1 && break ;;
    *) sleep 0.01 ;;
    esac
  done
done
# With no reader, a server would die of its next line of output.
if [ -n "${is_held-}" ]; then
  cat <&5 9>&- &
  cat <&7 9>&- &
fi
echo "ended $status" >&9
exit $status
