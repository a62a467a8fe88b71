#include "runtime/host/node_resolver.h"

#include <filesystem>

#include "api/fields.h"
#include "base/files.h"
#include "runtime/spec/dns.h"

namespace podloop {

Result<DnsConfig> ReadNodeResolver(const PodSpec& spec, const ResolverFiles& files) {
  constexpr size_t kLargest = 64 << 10;
  if (files.configured.empty() || spec.dns_policy == DnsPolicy::kNone) return DnsConfig();
  const bool is_default = files.configured == files.of_libc;
  const auto text = ReadFile(files.configured, kLargest);
  // A machine may do without the file. A link to nothing is waited for, since its target comes with the network.
  if (std::error_code ignored;
      text.Is(Code::kNotFound) && is_default && !std::filesystem::is_symlink(files.configured, ignored)) {
    return DnsConfig();
  }
  if (!text) return InField(text.error(), "the resolvConf setting");
  DnsConfig dns = ParseResolvConf(*text);
  // The stub listens on the node's loopback, which a pod with a network of its own cannot reach.
  if (is_default && !spec.host_network && dns.servers == std::vector<std::string>{"127.0.0.53"}) {
    if (const auto behind = ReadFile(files.of_systemd, kLargest)) return ParseResolvConf(*behind);
  }
  return dns;
}

}  // namespace podloop
