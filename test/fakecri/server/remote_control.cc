#include "test/fakecri/server/remote_control.h"

#include <fmt/core.h>

#include "base/text.h"

namespace podloop {
namespace {

std::pair<std::string_view, std::string_view> KeyAndValue(std::string_view word) {
  const size_t equals = word.find('=');
  return {word.substr(0, equals), equals == std::string_view::npos ? "" : word.substr(equals + 1)};
}

template <class Field, class Value>
Status Assign(Field& field, const std::optional<Value>& value, std::string_view word) {
  if (!value) return Error{fmt::format("\"{}\" has no valid value; see --help", word), Code::kInvalid};
  const Value& parsed = *value;
  field = parsed;
  return {};
}

Error Unknown(std::string_view word) {
  return {fmt::format("\"{}\" is not understood; see --help", word), Code::kInvalid};
}

}  // namespace

RemoteControl::RemoteControl(FakeRuntime& fake) : fake_(fake) {
  fake.behaviour = [this](const FakeContainer& container) {
    const auto script = ScriptOf(container);
    return script ? script->behaviour : FakeBehaviour{.start_error = "fakecri annotation: " + script.error().message};
  };
  fake.exec = [this](const FakeContainer& container, const std::vector<std::string>&) {
    const auto script = ScriptOf(container);
    return script ? script->exec : FakeExec();
  };
  fake.fault = [this](const FakeCall& call) { return FaultFor(call); };
}

Status RemoteControl::Amend(Script& script, std::string_view word) {
  const auto [key, value] = KeyAndValue(word);
  const auto text = std::optional(std::string(value));
  FakeBehaviour& acts = script.behaviour;
  if (key == "exit-after") return Assign(acts.exit_after, ParseDuration(value), word);
  if (key == "exit-code") return Assign(acts.exit_code, ParseNumber<int>(value), word);
  if (key == "exit-reason") return Assign(acts.exit_reason, text, word);
  if (key == "start-error") return Assign(acts.start_error, text, word);
  if (word == "ignore-sigterm") return Assign(acts.ignores_sigterm, std::optional(true), word);
  if (key == "stop-delay") return Assign(acts.stop_delay, ParseDuration(value), word);
  if (key == "stop-code") return Assign(acts.stop_exit_code, ParseNumber<int>(value), word);
  if (key == "exec-code") return Assign(script.exec.output.exit_code, ParseNumber<int>(value), word);
  if (key == "exec-output") return Assign(script.exec.output.out, text, word);
  if (key == "exec-takes") return Assign(script.exec.takes, ParseDuration(value), word);
  return Unknown(word);
}

Result<RemoteControl::Script> RemoteControl::ScriptOf(const FakeContainer& container) const {
  const StringMap& annotations = fake_.sandboxes().at(container.sandbox).config.annotations;
  std::string words;
  for (const std::string& key : {std::string("fakecri/behaviour"), "fakecri/behaviour." + container.config.name}) {
    if (const auto found = annotations.find(key); found != annotations.end()) words += " " + found->second;
  }
  if (const auto found = overrides_.find({container.pod, container.config.name}); found != overrides_.end()) {
    words += " " + found->second;
  }
  Script script;
  for (const std::string_view word : Words(words)) {
    if (const Status amended = Amend(script, word); !amended) return amended.error();
  }
  return script;
}

FakeFault RemoteControl::FaultFor(const FakeCall& call) {
  for (Rule& rule : rules_) {
    if (rule.operation != call.operation || rule.times == 0) continue;
    if (!rule.pod.empty()) {
      const auto sandboxes = fake_.SandboxesOf(call.pod);
      if (rule.pod != (sandboxes.empty() ? call.target : sandboxes.front()->config.metadata.name)) continue;
    }
    if (rule.times) --*rule.times;
    return rule.fault;
  }
  return {};
}

Status RemoteControl::AddRule(Arguments arguments) {
  const auto operation = FindOperation(arguments[0]);
  if (!operation) return Unknown(arguments[0]);
  Rule rule{*operation};
  for (const std::string_view word : arguments.subspan(1)) {
    const auto [key, value] = KeyAndValue(word);
    Status understood;
    if (key == "pod") {
      rule.pod = value;
    } else if (key == "times") {
      understood = Assign(rule.times, ParseNumber<int>(value), word);
    } else if (key == "delay") {
      understood = Assign(rule.fault.delay, ParseDuration(value), word);
    } else if (word == "fail") {
      rule.fault.error = Error{"the fake runtime was told to fail this call"};
    } else if (word == "hang") {
      rule.fault.hang = true;
    } else if (word == "lose-reply") {
      rule.fault.lose_reply = true;
    } else {
      understood = Unknown(word);
    }
    if (!understood) return understood;
  }
  rules_.push_back(std::move(rule));
  return {};
}

Status RemoteControl::ActOnPod(std::string_view verb, Arguments arguments) {
  const auto named = std::ranges::find_if(fake_.sandboxes(), [&](const auto& entry) {
    return entry.second.process.alive && entry.second.config.metadata.name == arguments[0];
  });
  if (named == fake_.sandboxes().end())
    return Error{fmt::format("no pod {} is running", arguments[0]), Code::kNotFound};
  const PodUid& pod = named->second.config.metadata.uid;
  if (verb == "kill-sandbox") {
    fake_.KillSandbox(named->first);
  } else if (verb == "set") {
    Script checked;
    std::string words;
    for (const std::string_view word : arguments.subspan(2)) {
      if (const Status amended = Amend(checked, word); !amended) return amended;
      words.append(word).append(" ");
    }
    overrides_[{pod, std::string(arguments[1])}] = words;
  } else {
    const FakeContainer* container = fake_.FindAlive(pod, arguments[1]);
    if (container == nullptr) return Error{fmt::format("no container {} is running", arguments[1]), Code::kNotFound};
    const auto code = ParseNumber<int>(arguments[2]);
    if (!code) return Unknown(arguments[2]);
    fake_.ExitContainer(container->id, *code);
  }
  return {};
}

Status RemoteControl::Act(std::string_view verb, Arguments arguments) {
  const size_t count = arguments.size();
  if ((verb == "exit" && count == 3) || (verb == "set" && count >= 2) || (verb == "kill-sandbox" && count == 1)) {
    return ActOnPod(verb, arguments);
  }
  if (verb == "fault" && count >= 2) return AddRule(arguments);
  const bool switched = count == 1 && (arguments[0] == "up" || arguments[0] == "down");
  if (verb == "runtime" && switched) {
    fake_.SetUp(arguments[0] == "up");
  } else if (verb == "network" && switched) {
    fake_.network_ready = arguments[0] == "up";
  } else if (verb == "reboot" && count == 0) {
    fake_.Reboot();
  } else if (verb == "wipe" && count == 0) {
    fake_.Wipe();
  } else if (verb == "clear" && count == 0) {
    rules_.clear();
    overrides_.clear();
  } else {
    return Error{fmt::format("no command {} takes {} arguments; see --help", verb, count), Code::kInvalid};
  }
  return {};
}

std::string RemoteControl::List() const {
  constexpr std::string_view kStates[] = {"created", "running", "exited", "unknown"};
  std::string lines;
  for (const auto& [id, container] : fake_.containers()) {
    lines += fmt::format("{} {} {} {}\n", Printable(fake_.sandboxes().at(container.sandbox).config.metadata.name),
                         Printable(container.config.name), container.config.attempt,
                         kStates[static_cast<int>(container.state)]);
  }
  return lines;
}

Result<std::string> RemoteControl::Run(std::string_view line) {
  const std::vector<std::string_view> words = Words(line);
  if (words.empty()) return "";
  if (Trim(line) == "list") return List();
  if (Trim(line) == "calls") {
    std::string lines;
    for (const OperationNames& names : kOperations) {
      lines += fmt::format("{} {}\n", names.method, fake_.calls(*FindOperation(names.method)));
    }
    return lines;
  }
  if (const Status done = Act(words[0], Arguments(words).subspan(1)); !done) return done.error();
  return "";
}

}  // namespace podloop
