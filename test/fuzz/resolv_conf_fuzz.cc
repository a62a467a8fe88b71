// Links: runtime_spec
#include "base/text.h"
#include "runtime/spec/dns.h"
#include "test/fuzz/fuzz.h"

void podloop::FuzzOne(std::string_view input) {
  const DnsConfig dns = BuildPodDns({}, ParseResolvConf(input), {}, {}).config;
  Require(dns.servers.size() <= 3 && Join(dns.searches, " ").size() <= 2048, "a resolver can take the result");
  for (const auto* list : {&dns.servers, &dns.searches, &dns.options}) {
    for (const std::string& word : *list) Require(Words(word).size() == 1, "each entry is one word");
  }
}
