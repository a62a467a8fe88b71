#include "test/sim/workloads.h"

#include <fmt/core.h>

#include <array>

namespace podloop {
namespace {

constexpr std::array kPolicies{"Always", "Always", "OnFailure", "Never"};

json::object RandomProbe(Dice& dice) {
  return {{"tcpSocket", json::object{{"port", 80}}},
          {"initialDelaySeconds", dice.Below(3)},
          {"periodSeconds", 3 + dice.Below(8)},
          {"failureThreshold", 1 + dice.Below(3)}};
}

json::object PlainContainer(Dice& dice, std::string name, std::string_view command) {
  return {{"name", std::move(name)},
          {"image", fmt::format("app:{}", dice.Below(3))},
          {"command", json::array{json::string(command)}}};
}

json::object LastingContainer(Dice& dice, std::string name, std::string_view command) {
  json::object container = PlainContainer(dice, std::move(name), command);
  for (const char* probe : {"livenessProbe", "readinessProbe", "startupProbe"}) {
    if (dice.OneIn(3)) container[probe] = RandomProbe(dice);
  }
  if (command == "broken") container["readinessProbe"] = RandomProbe(dice);
  json::object hooks;
  if (dice.OneIn(5)) hooks["postStart"] = json::object{{"exec", json::object{{"command", json::array{"true"}}}}};
  if (dice.OneIn(5)) hooks["preStop"] = json::object{{"sleep", json::object{{"seconds", dice.Below(3)}}}};
  if (!hooks.empty()) container["lifecycle"] = std::move(hooks);
  return container;
}

}  // namespace

json::value RandomManifest(Dice& dice, std::string_view name, Flavour flavour, int serial) {
  const std::string_view policy = flavour == Flavour::kAny ? dice.Pick(kPolicies) : "Always";
  json::array inits;
  for (size_t i = dice.OneIn(2) ? 0 : 1 + dice.Below(3); i > 0; --i) {
    const bool sidecar = dice.OneIn(2);
    json::object init = sidecar ? LastingContainer(dice, fmt::format("side{}", i), "serve")
                                : PlainContainer(dice, fmt::format("init{}", i), "work");
    if (sidecar) init["restartPolicy"] = "Always";
    inits.push_back(std::move(init));
  }
  json::array containers;
  for (size_t i = 1 + dice.Below(2); i > 0; --i) {
    const char* command = flavour == Flavour::kGuardedBad       ? "broken"
                          : policy == "Always" || dice.OneIn(3) ? "serve"
                                                                : "work";
    containers.push_back(LastingContainer(dice, fmt::format("app{}", i), command));
  }
  json::object spec{
      {"restartPolicy", policy}, {"terminationGracePeriodSeconds", 2 + dice.Below(8)}, {"hostNetwork", dice.OneIn(6)}};
  json::object& first = containers.front().as_object();
  if (flavour == Flavour::kAny && dice.OneIn(5))
    first["ports"] = json::array{json::object{{"containerPort", 80}, {"hostPort", 80}}};
  if (flavour == Flavour::kAny && dice.OneIn(4))
    first["resources"].emplace_object()["requests"] = json::object{{"cpu", "3"}};
  if (flavour == Flavour::kAny && dice.OneIn(12)) spec["nodeSelector"] = json::object{{"disk", "fast"}};
  spec["initContainers"] = std::move(inits);
  spec["containers"] = std::move(containers);
  if (flavour == Flavour::kAny && dice.OneIn(10)) spec["activeDeadlineSeconds"] = 5 + dice.Below(60);

  json::object annotations{{"serial", std::to_string(serial)}, {"podloop.io/max-restart-backoff", "20s"}};
  if (flavour != Flavour::kAny) annotations["podloop.io/revert-after"] = "30s";
  json::object metadata{{"name", name}, {"namespace", "default"}};
  metadata["annotations"] = std::move(annotations);
  json::object pod{{"apiVersion", "v1"}, {"kind", "Pod"}};
  pod["metadata"] = std::move(metadata);
  pod["spec"] = std::move(spec);
  return pod;
}

FakeBehaviour BehaviourOf(Dice& dice, const FakeContainer& container, bool calm) {
  FakeBehaviour behaviour{.ignores_sigterm = dice.OneIn(8),
                          .stop_delay = dice.UpTo(dice.OneIn(2) ? 20ms : 3s),
                          .stop_exit_code = dice.OneIn(2) ? 0 : 143};
  const std::string& command = container.config.command.at(0);
  if (command != "serve" || (!calm && dice.OneIn(8))) {
    behaviour.exit_after = dice.UpTo(dice.OneIn(2) ? 5ms : 6s);
    behaviour.exit_code = command == "broken" || (!calm && dice.OneIn(4)) ? 1 : 0;
  }
  if (!calm && dice.OneIn(30)) behaviour.start_error = "exec: no such file";
  return behaviour;
}

}  // namespace podloop
