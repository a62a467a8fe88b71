#include "agent/debug/container_runs.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace podloop::debug {
namespace {

Result<std::string> ChooseContainer(const Request& request, const Pod& pod) {
  std::string asked(request.Get("container"));
  std::vector<std::string> names;
  names.reserve(pod.spec.containers.size());
  for (const Container& container : pod.spec.containers) names.push_back(container.name);
  if (!asked.empty()) {
    if (pod.FindContainer(asked) != nullptr) return asked;
    return Error{fmt::format("pod {} has no container {}; it has {}", pod.name, asked, Join(names, ", ")),
                 Code::kNotFound};
  }
  const auto named = pod.annotations.find("kubectl.kubernetes.io/default-container");
  if (named != pod.annotations.end() && pod.FindContainer(named->second) != nullptr) return named->second;
  const auto first = std::ranges::find(pod.spec.containers, ContainerRole::kRegular, &Container::role);
  if (first == pod.spec.containers.end()) return Error{"the pod has no container", Code::kNotFound};
  if (names.size() > 1) {
    request.exchange.AddHeader(kNoteHeader,
                               fmt::format("Defaulted container {} out of: {}", first->name, Join(names, ", ")));
  }
  return first->name;
}

}  // namespace

Result<Runs> RunsOf(const Request& request, const PodName& name) {
  const Survey survey = request.Look();
  const Facts facts = survey.FactsOf(name);
  if (!facts.view) return Runs{.container = std::string(request.Get("container")), .waits = NoSuchPod(facts).message};
  const PodView& view = *facts.view;
  Result<std::string> container = ChooseContainer(request, *view.pod);
  // A container that only an earlier revision had may still have a kept log.
  if (!container && !request.Has("previous") && view.wanted) return container.error();
  Runs runs{.pod = view.pod, .container = container ? *container : std::string(request.Get("container"))};
  runs.leaving = !view.wanted || view.stage == PodStage::kRemoving;
  runs.waits = fmt::format("Container {} is not running. {}", runs.container, Explain(facts).front().cause);
  const ContainerStatus* status = view.status != nullptr ? view.status->FindContainer(runs.container) : nullptr;
  if (view.observed == nullptr) return runs;
  for (const Instance& instance : view.observed->instances) {
    if (instance.name != runs.container || instance.state == InstanceState::kCreated) continue;
    if (!runs.current) runs.current = instance;
    // As for kubectl, a container in back-off has the same run as its current and its previous one.
    if (status != nullptr && status->last_state && status->last_state->container_id.ends_with(instance.id.value))
      runs.previous = instance;
  }
  return runs;
}

}  // namespace podloop::debug
