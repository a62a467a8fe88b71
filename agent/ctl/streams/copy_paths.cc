#include "agent/ctl/streams/copy_paths.h"

namespace podloop::ctl {
namespace {

// The POD of POD:PATH. Empty for a path on this machine.
std::string_view PodBeforeColon(std::string_view word) {
  const size_t colon = word.find(':');
  return colon == std::string_view::npos || word.starts_with('/') || word.starts_with('.') ? "" : word.substr(0, colon);
}

std::string Anchored(std::string_view path) {
  return (path.starts_with('/') || path.starts_with("./") ? "" : "./") + std::string(path);
}

}  // namespace

Result<CopyPaths> ParseCopyPaths(std::string_view source, std::string_view target) {
  const bool to_pod = !PodBeforeColon(target).empty();
  if (to_pod == !PodBeforeColon(source).empty()) {
    return Error{"one of the two paths must be POD:PATH, and only one; write ./NAME for a local name with a colon",
                 Code::kInvalid};
  }
  std::string_view& remote = to_pod ? target : source;
  const std::string_view pod = PodBeforeColon(remote);
  remote.remove_prefix(pod.size() + 1);
  if (source.empty() || target.empty()) return Error{"a path must not be empty", Code::kInvalid};
  return CopyPaths{std::string(pod), to_pod, Anchored(source), Anchored(target)};
}

std::string NameInFolder(std::string_view source) {
  while (source.ends_with('/')) source.remove_suffix(1);
  const std::string_view name = source.substr(source.rfind('/') + 1);
  return name.empty() || name == ".." ? "." : std::string(name);
}

}  // namespace podloop::ctl
