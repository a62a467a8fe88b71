#pragma once

// What cp runs in the container, with `sh -c`. Names reach the scripts only as arguments.

#include <string_view>

namespace podloop::ctl {

// $1 is the source. Prints "folder", or a file's mode.
inline constexpr std::string_view kInspectScript = R"(
fail() { printf '%s\n' "$1" >&2; exit 1; }
if [ -d "$1" ]; then
  command -v tar >/dev/null || fail "it has no tar, so only single files can be copied"
  echo folder
elif [ -f "$1" ]; then
  stat -L -c %a "$1" 2>/dev/null || echo 644
elif [ -e "$1" ]; then
  fail "$1 is neither a file nor a folder"
else
  fail "there is no $1"
fi)";

inline constexpr std::string_view kPackScript = R"(cd "$1" && exec tar -cf - .)";

// $1 is the step, $2 the target, $3 the source's name, $4 "file" or "folder", $5 its mode and $6 a name for the draft.
// The end of the input does not show that all of it came, so `commit` is a step of its own. containerd reports no
// exit while input is left unread, so a `receive` that fails reads the rest.
inline constexpr std::string_view kReceiveScript = R"(
[ "$1" = receive ] && trap 'exec >/dev/null 2>&1; cat' EXIT
fail() { printf '%s\n' "$1" >&2; exit 1; }
final=$2
if [ -d "$final" ]; then
  final=$final/$3
elif [ "${final%/}" != "$final" ]; then
  [ "$4" = folder ] || fail "$final is not a folder"
  final=${final%/}
fi
if [ -L "$final" ] && [ -f "$final" ]; then final=$(readlink -f "$final") || exit; fi
if [ -d "$final" ]; then parent=$final; else parent=${final%/*}/; fi
draft=$parent/$6

fits() {
  if [ "$1" = folder ]; then [ -d "$2" ]; else [ -f "$2" ]; fi || [ ! -e "$2" ] || fail "$2 is in the way: it is not a $1"
}
merge() {
  if [ -L "$2" ] || [ ! -d "$2" ]; then
    [ -L "$2" ] && [ -L "$3" ] && { [ "$1" = check ] || rm -f "$3"; } || fits file "$3"
  elif [ -d "$3" ]; then
    chmod u+rwx "$2"
    for each in "$2"/* "$2"/.[!.]* "$2"/..?*; do
      if [ -e "$each" ] || [ -L "$each" ]; then merge "$1" "$each" "$3/${each##*/}"; fi
    done
    return
  else
    fits folder "$3"
  fi
  [ "$1" = check ] || mv -f "$2" "$3" || exit
}
discard() {
  rm -rf "$draft" 2>/dev/null || { chmod -R u+rwx "$draft" && rm -rf "$draft"; }
}

case $1 in
  receive)
    [ -d "$parent" ] || fail "there is no folder $parent"
    fits "$4" "$final"
    [ "$4" = file ] || command -v tar >/dev/null || fail "it has no tar, so only single files can be copied"
    mkdir -m 700 "$draft" && cd "$draft" || exit
    if [ "$4" = file ]; then cat >copy; else mkdir copy && cd copy && tar -xpof -; fi
    exit $? ;;
  commit)
    chmod "$5" "$draft/copy" || exit
    merge check "$draft/copy" "$final"
    merge move "$draft/copy" "$final"
    discard ;;
  discard) discard ;;
esac)";

}  // namespace podloop::ctl
