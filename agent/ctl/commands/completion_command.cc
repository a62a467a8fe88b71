#include "agent/ctl/commands/commands.h"

namespace podloop::ctl {

// Each script passes the words up to the cursor to `podloopctl __complete`, and offers file names if it fails.
constexpr std::string_view kBash = R"sh(# bash completion for podloopctl
_podloopctl() {
  local offers
  COMPREPLY=()
  if offers=$("${COMP_WORDS[0]}" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null); then
    [ -z "$offers" ] || mapfile -t COMPREPLY <<<"$offers"
  else
    compopt -o default
  fi
}
complete -F _podloopctl podloopctl
)sh";

constexpr std::string_view kZsh = R"sh(#compdef podloopctl
_podloopctl() {
  local offers
  if offers=$("${words[1]}" __complete "${(@)words[2,CURRENT]}" 2>/dev/null); then
    compadd -- ${(f)offers}
  else
    _files
  fi
}
if [[ ${funcstack[1]} == _podloopctl ]]; then _podloopctl; else compdef _podloopctl podloopctl; fi
)sh";

constexpr std::string_view kFish = R"sh(# fish completion for podloopctl
function __podloopctl_complete
  set -l words (commandline -opc)
  set -l current (commandline -ct)
  command $words[1] __complete $words[2..] "$current" 2>/dev/null
  or __fish_complete_path "$current"
end
complete -c podloopctl -f -a '(__podloopctl_complete)'
)sh";

Result<int> Completion(Client& /*client*/, const Options& options) {
  const std::string& shell = options.words.front();
  Print(shell == "bash" ? kBash : shell == "zsh" ? kZsh : kFish);
  return 0;
}

}  // namespace podloop::ctl
