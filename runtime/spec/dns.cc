#include "runtime/spec/dns.h"

#include <algorithm>

#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kMostServers = 3;
constexpr size_t kMostSearches = 32;
constexpr size_t kLongestSearchLine = 2048;
constexpr size_t kLongestDomain = 253;

void AddMissing(std::vector<std::string>& list, const std::vector<std::string>& more) {
  for (const std::string& item : more) {
    if (std::ranges::find(list, item) == list.end()) list.push_back(item);
  }
}

void SetOption(std::vector<std::string>& options, std::string_view option) {
  const auto name_of = [](std::string_view text) { return text.substr(0, text.find(':')); };
  std::erase_if(options, [&](const std::string& old) { return name_of(old) == name_of(option); });
  options.emplace_back(option);
}

bool TrimToLimits(DnsConfig& dns) {
  const size_t before = dns.servers.size() + dns.searches.size();
  dns.servers.resize(std::min(dns.servers.size(), kMostServers));
  dns.searches.resize(std::min(dns.searches.size(), kMostSearches));
  std::erase_if(dns.searches, [](const std::string& domain) { return domain.size() > kLongestDomain; });
  while (Join(dns.searches, " ").size() > kLongestSearchLine) dns.searches.pop_back();
  return dns.servers.size() + dns.searches.size() < before;
}

}  // namespace

DnsConfig ParseResolvConf(std::string_view text) {
  DnsConfig dns;
  for (const std::string_view line : Split(text, '\n')) {
    const std::vector<std::string_view> words = Words(line.substr(0, line.find_first_of("#;")));
    if (words.empty()) continue;
    if (words[0] == "nameserver" && words.size() > 1) AddMissing(dns.servers, {std::string(words[1])});
    if (words[0] == "search") dns.searches.clear();
    for (size_t i = 1; i < words.size(); ++i) {
      const std::string_view word = words[i];
      if (words[0] == "options") SetOption(dns.options, word);
      if (words[0] == "search" && word != ".")
        dns.searches.emplace_back(word.substr(0, word.size() - (word.ends_with('.') ? 1 : 0)));
    }
  }
  return dns;
}

PodDns BuildPodDns(const Pod& pod, const DnsConfig& nodes, const PodDefaults& defaults, const NodeFacts& node) {
  const PodSpec& spec = pod.spec;
  const bool wants_cluster = spec.dns_policy == DnsPolicy::kClusterFirstWithHostNet ||
                             (spec.dns_policy == DnsPolicy::kClusterFirst && !spec.host_network);
  PodDns result{.lacks_cluster_dns = wants_cluster && defaults.cluster_dns.empty()};
  DnsConfig& dns = result.config;
  if (wants_cluster && !result.lacks_cluster_dns) {
    const std::string& domain = defaults.cluster_domain;
    dns.servers = defaults.cluster_dns;
    if (!domain.empty()) dns.searches = {pod.ns + ".svc." + domain, "svc." + domain, domain};
    AddMissing(dns.searches, nodes.searches);
    dns.options = {"ndots:5"};
  } else if (spec.dns_policy != DnsPolicy::kNone && !defaults.resolv_conf.empty()) {
    dns = nodes;
  } else if (spec.dns_policy != DnsPolicy::kNone) {
    for (const std::string& ip : node.ips)
      dns.servers.emplace_back(ip.find(':') == std::string::npos ? "127.0.0.1" : "::1");
    if (dns.servers.empty()) dns.servers = {"127.0.0.1"};
    dns.searches = {"."};
  }
  AddMissing(dns.servers, spec.dns_config.servers);
  AddMissing(dns.searches, spec.dns_config.searches);
  for (const std::string& option : spec.dns_config.options) SetOption(dns.options, option);
  // Given nothing at all, the runtime would copy the node's /etc/resolv.conf. This is how libc reads an empty file.
  if (dns == DnsConfig()) dns.servers = {"127.0.0.1"};
  result.trimmed = TrimToLimits(dns);
  return result;
}

}  // namespace podloop
