#include "runtime/spec/hosts_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"

namespace podloop {
namespace {

constexpr std::string_view kNamesBegin = "\n# Local pods, kept current by podloop.\n";
constexpr std::string_view kNamesEnd = "# End of local pods.\n";

bool HasDomain(const Pod& pod) { return !pod.spec.subdomain.empty() && pod.spec.hostname_override.empty(); }

std::string ShortHostname(const Pod& pod) {
  if (!pod.spec.hostname_override.empty()) return pod.spec.hostname_override;
  std::string name = (pod.spec.hostname.empty() ? pod.name : pod.spec.hostname).substr(0, 63);
  name.erase(name.find_last_not_of("-.") + 1);
  return name;
}

std::string FullHostname(const Pod& pod, std::string_view cluster_domain) {
  return fmt::format("{}.{}.{}.svc.{}", ShortHostname(pod), pod.spec.subdomain, pod.ns,
                     pod.IsFromApp() ? DomainOfServices(cluster_domain) : cluster_domain);
}

// No DNS server's search list leads an app's pod from these to its full name.
std::string ShorterNames(const Pod& pod) {
  if (!pod.IsFromApp() || !HasDomain(pod)) return {};
  return fmt::format("\t{0}.{1}\t{0}.{1}.{2}\t{0}.{1}.{2}.svc", ShortHostname(pod), pod.spec.subdomain, pod.ns);
}

std::string HostLines(const std::vector<HostAlias>& aliases) {
  std::string lines;
  for (const HostAlias& alias : aliases) lines += fmt::format("{}\t{}\n", alias.ip, Join(alias.hostnames, "\t"));
  return lines;
}

// Resolvers give the addresses of every line that has a name, so a second line would not lose to the first.
std::vector<std::string> LinesBeside(std::string_view text, const std::vector<HostAlias>& names) {
  std::set<std::string_view> known;
  for (const std::string_view line : Split(text, '\n')) {
    for (const std::string_view word : Words(line.substr(0, line.find('#')))) known.insert(word);
  }
  std::vector<std::string> lines;
  for (const HostAlias& alias : names) {
    std::string line = alias.ip;
    for (const std::string& name : alias.hostnames) {
      if (!known.contains(name)) line.append("\t").append(name);
    }
    if (line.size() > alias.ip.size()) lines.push_back(std::move(line));
  }
  return lines;
}

// A line that goes leaves a comment of its length, where one may fit at a later write. At this one, a program that is
// halfway through the line would read the old address with the new names.
std::string LaidOver(std::string_view old_text, const std::vector<std::string>& lines) {
  std::set<std::string_view> missing(lines.begin(), lines.end());
  std::vector<std::string> slots;
  std::multimap<size_t, size_t> gaps;  // By length.
  for (const std::string_view line : Split(old_text, '\n')) {
    if (line.empty()) continue;
    if (missing.erase(Trim(line)) > 0) {
      slots.emplace_back(line);
    } else {
      if (line.starts_with('#')) gaps.emplace(line.size(), slots.size());
      slots.push_back("#" + std::string(line.size() - 1, ' '));
    }
  }
  for (const std::string& line : lines) {
    if (missing.erase(line) == 0) continue;
    const auto gap = gaps.lower_bound(line.size());
    if (gap == gaps.end()) {
      slots.push_back(line);
    } else {
      slots[gap->second].replace(0, line.size(), line);
      gaps.erase(gap);
    }
  }
  return Join(slots, "\n") + "\n";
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
    for (const std::string& ip : pod_ips)
      text += fmt::format("{}\t{}{}{}\n", ip, full, ShortHostname(pod), ShorterNames(pod));
  }
  if (!pod.spec.host_aliases.empty()) text += "\n# Entries added by HostAliases.\n" + HostLines(pod.spec.host_aliases);
  return text;
}

std::string_view LocalNamesBlock(std::string_view text) {
  const size_t begin = text.find(kNamesBegin);
  if (begin == std::string_view::npos) return text.substr(text.size());
  const size_t end = text.find(kNamesEnd, begin);
  return text.substr(begin, end == std::string_view::npos ? end : end + kNamesEnd.size() - begin);
}

std::string WithLocalNames(std::string text, const std::vector<HostAlias>& names) {
  const std::string block(LocalNamesBlock(text));
  const size_t begin = std::min(text.find(kNamesBegin), text.size());
  text.erase(begin, block.size());
  const std::vector<std::string> lines = LinesBeside(text, names);
  if (lines.empty()) return text;
  std::string_view old_lines = block;
  if (old_lines.starts_with(kNamesBegin)) old_lines.remove_prefix(kNamesBegin.size());
  if (old_lines.ends_with(kNamesEnd)) old_lines.remove_suffix(kNamesEnd.size());
  return text.insert(begin, fmt::format("{}{}{}", kNamesBegin, LaidOver(old_lines, lines), kNamesEnd));
}

}  // namespace podloop
