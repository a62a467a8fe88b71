#pragma once

#include <span>

#include "test/fakecri/fake_runtime.h"

namespace podloop {

// Drives a fake runtime by text: pod annotations and commands, as podloop-fakecri's help describes them.
class RemoteControl {
 public:
  // Takes over the fake's `behaviour`, `exec` and `fault`.
  explicit RemoteControl(FakeRuntime& fake);

  // Returns what the command prints.
  Result<std::string> Run(std::string_view line);

 private:
  using Arguments = std::span<const std::string_view>;
  struct Script {
    FakeBehaviour behaviour;
    FakeExec exec;
  };
  struct Rule {
    Operation operation;
    std::string pod;
    std::optional<int> times;
    FakeFault fault;
  };

  static Status Amend(Script& script, std::string_view word);
  Result<Script> ScriptOf(const FakeContainer& container) const;
  FakeFault FaultFor(const FakeCall& call);
  Status AddRule(Arguments arguments);
  Status Act(std::string_view verb, Arguments arguments);
  Status ActOnPod(std::string_view verb, Arguments arguments);
  std::string List() const;

  FakeRuntime& fake_;
  std::vector<Rule> rules_;
  std::map<std::pair<PodUid, std::string>, std::string> overrides_;  // Words, by pod and container.
};

}  // namespace podloop
