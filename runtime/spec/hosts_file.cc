#include "runtime/spec/hosts_file.h"

#include <fmt/core.h>

#include "base/text.h"

namespace podloop {
namespace {

bool HasDomain(const Pod& pod) { return !pod.spec.subdomain.empty() && pod.spec.hostname_override.empty(); }

std::string ShortHostname(const Pod& pod) {
  if (!pod.spec.hostname_override.empty()) return pod.spec.hostname_override;
  std::string name = (pod.spec.hostname.empty() ? pod.name : pod.spec.hostname).substr(0, 63);
  name.erase(name.find_last_not_of("-.") + 1);
  return name;
}

std::string FullHostname(const Pod& pod, std::string_view cluster_domain) {
  return fmt::format("{}.{}.{}.svc.{}", ShortHostname(pod), pod.spec.subdomain, pod.ns, cluster_domain);
}

std::string HostLines(const std::vector<HostAlias>& aliases) {
  std::string lines;
  for (const HostAlias& alias : aliases) lines += fmt::format("{}\t{}\n", alias.ip, Join(alias.hostnames, "\t"));
  return lines;
}

}  // namespace

Result<std::string> KernelHostname(const Pod& pod, std::string_view cluster_domain) {
  if (!pod.spec.hostname_as_fqdn || !HasDomain(pod)) return ShortHostname(pod);
  std::string name = FullHostname(pod, cluster_domain);
  if (name.size() <= 64) return name;
  return Error{fmt::format("failed to construct FQDN from pod hostname and cluster domain, FQDN {} is too long (64 "
                           "characters is the max, {} characters requested) (spec.setHostnameAsFQDN)",
                           name, name.size()),
               Code::kInvalid};
}

std::string HostsText(const Pod& pod, const std::vector<std::string>& pod_ips, std::string_view cluster_domain,
                      std::string_view nodes_file) {
  std::string text;
  if (pod.spec.host_network) {
    text = fmt::format("# Kubernetes-managed hosts file (host network).\n{}", nodes_file);
  } else {
    text =
        "# Kubernetes-managed hosts file.\n"
        "127.0.0.1\tlocalhost\n"
        "::1\tlocalhost ip6-localhost ip6-loopback\n"
        "fe00::0\tip6-localnet\n"
        "fe00::0\tip6-mcastprefix\n"
        "fe00::1\tip6-allnodes\n"
        "fe00::2\tip6-allrouters\n";
    const std::string full = HasDomain(pod) ? FullHostname(pod, cluster_domain) + "\t" : "";
    for (const std::string& ip : pod_ips) text += fmt::format("{}\t{}{}\n", ip, full, ShortHostname(pod));
  }
  if (!pod.spec.host_aliases.empty()) text += "\n# Entries added by HostAliases.\n" + HostLines(pod.spec.host_aliases);
  return text;
}

std::string WithLocalNames(std::string text, const std::vector<HostAlias>& names) {
  constexpr std::string_view kBegin = "\n# Local pods, kept current by podloop.\n";
  constexpr std::string_view kEnd = "# End of local pods.\n";
  if (const size_t begin = text.find(kBegin); begin != std::string::npos) {
    const size_t end = text.find(kEnd, begin);
    text.erase(begin, end == std::string::npos ? end : end + kEnd.size() - begin);
  }
  if (!names.empty()) text += fmt::format("{}{}{}", kBegin, HostLines(names), kEnd);
  return text;
}

}  // namespace podloop
