#include <set>

#include "agent/node/iptables_chains.h"
#include "base/text.h"
#include "test/support/catch.h"
#include "test/support/sim_loop.h"

namespace podloop {
namespace {

// Each chain and rule is a line of table and subject.
struct FakeIptables {
  Task<Result<CommandExit>> Run(Command command) {
    ++runs;
    const std::vector<std::string>& words = command.arguments;
    if (words[0] == "ip6tables") co_return Error{"not installed", Code::kNotFound};
    const std::string entry = words[4] + " " + Join({words.begin() + 6, words.end()}, " ");
    if (words[5] == "-S" || words[5] == "-C") co_return CommandExit{.status = entries.contains(entry) ? 0 : 1};
    entries.insert(entry);
    co_return CommandExit{};
  }
  std::multiset<std::string> entries;
  int runs = 0;
};

TEST_CASE("the utility chains are made once, and in a cluster again after a flush") {
  SimLoop loop;
  FakeIptables iptables;
  Settings settings;
  const auto run_agent = [&](const std::function<void()>& meanwhile) {
    const IptablesChains chains(loop, settings, std::bind_front(&FakeIptables::Run, &iptables));
    loop.RunFor(1s);
    meanwhile();
    loop.RunFor(61s);
  };
  settings.node.make_iptables_chains = false;
  run_agent([] {});
  CHECK(iptables.runs == 0);

  settings.node.make_iptables_chains = true;
  run_agent([] {});
  const auto made = iptables.entries;
  CHECK(made.size() == 5);
  CHECK(made.contains("mangle KUBE-IPTABLES-HINT"));
  CHECK(made.contains("filter INPUT -j KUBE-FIREWALL"));
  run_agent([&] { iptables.runs = 0; });
  CHECK(iptables.entries == made);
  CHECK(iptables.runs == 0);

  settings.cluster.kubeconfig = "/kubeconfig";
  run_agent([&] { iptables.entries.clear(); });
  CHECK(iptables.entries == made);
}

}  // namespace
}  // namespace podloop
