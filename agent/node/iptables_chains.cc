#include "agent/node/iptables_chains.h"

#include "base/log.h"
#include "base/loop/async.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr Duration kChainCheckPeriod = 1min;
constexpr const char* kHintChain = "KUBE-IPTABLES-HINT";
constexpr const char* kFirewallChain = "KUBE-FIREWALL";

// Word for word what the kubelet and kube-proxy make, or each would add a copy of its own.
std::vector<std::string> LocalnetRule() {
  std::vector<std::string> rule{kFirewallChain, "-m", "comment", "--comment", "block incoming localnet connections"};
  for (const std::string_view word :
       Words("--dst 127.0.0.0/8 ! --src 127.0.0.0/8 -m conntrack ! --ctstate RELATED,ESTABLISHED,DNAT -j DROP")) {
    rule.emplace_back(word);
  }
  return rule;
}

}  // namespace

IptablesChains::IptablesChains(Loop& loop, const Settings& settings, Runner run) : loop_(loop), run_(std::move(run)) {
  if (settings.node.make_iptables_chains) tasks_.Spawn(Keep(/*repeat=*/!settings.cluster.kubeconfig.empty()));
}

Task<> IptablesChains::Keep(bool repeat) {
  // An agent that fails to start leaves the firewall alone.
  co_await Sleep(loop_, 0s);
  Status made = co_await MakeAll();
  if (!made) log::Warn("makeIPTablesUtilChains is not applied: {}", made.error().message);
  if (!repeat) co_return;
  while (true) {
    co_await Sleep(loop_, kChainCheckPeriod);
    if (made) made = co_await Run("iptables", "mangle", "-S", {kHintChain});
    if (made) made = co_await Run("iptables", "filter", "-C", LocalnetRule());
    if (!made) made = co_await MakeAll();
  }
}

Task<Status> IptablesChains::MakeAll() {
  // Many machines have no IPv6.
  const Status v6 = co_await Ensure("ip6tables", "mangle", "-N", {kHintChain});
  if (!v6) log::Debug("{}", v6.error().message);
  Status made = co_await Ensure("iptables", "mangle", "-N", {kHintChain});
  if (made) made = co_await Ensure("iptables", "filter", "-N", {kFirewallChain});
  for (const char* chain : {"OUTPUT", "INPUT"}) {
    if (made) made = co_await Ensure("iptables", "filter", "-I", {chain, "-j", kFirewallChain});
  }
  if (made) made = co_await Ensure("iptables", "filter", "-A", LocalnetRule());
  co_return made;
}

Task<Status> IptablesChains::Ensure(std::string program, std::string table, std::string verb,
                                    std::vector<std::string> subject) {
  const Status there = co_await Run(program, table, verb == "-N" ? "-S" : "-C", subject);
  if (there) co_return there;
  co_return co_await Run(program, table, verb, subject);
}

Task<Status> IptablesChains::Run(std::string program, std::string table, std::string verb,
                                 std::vector<std::string> subject) {
  Command command{.arguments = {program, "-w", "5", "-t", table, verb}, .capture_errors = true};
  command.arguments.insert(command.arguments.end(), subject.begin(), subject.end());
  const Result<CommandExit> ended = co_await run_(std::move(command));
  if (ended && ended->Succeeded()) co_return Status();
  const std::string cause = ended ? std::string(Trim(ended->errors)) : ended.error().message;
  co_return Error{fmt::format("{} {} {}: {}", program, verb, subject.front(), cause)};
}

}  // namespace podloop
