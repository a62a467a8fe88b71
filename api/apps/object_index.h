#pragma once

#include <map>

#include "api/apps/app.h"

namespace podloop {

// An app's objects by title, and what follows for one of them from the others. It does not own them.
class ObjectIndex {
 public:
  void Add(JsonView object);
  // Null if there is none.
  JsonView Find(std::string_view kind, std::string_view ns, std::string_view name) const;

  // The spec of a workload's pods, with what admission adds: its account's pull secrets and its class's priority.
  json::value AdmittedSpecOf(JsonView workload) const;
  // What no two of its pods can hold at once, such as "host port 80"; empty if there is no such thing.
  std::string ExclusiveHoldingOf(JsonView workload) const;

 private:
  void LocalizeVolumes(JsonView workload, json::object& pod_spec) const;
  JsonView ClaimOf(JsonView workload, JsonView volume) const;

  std::map<std::string, JsonView> objects_;
  std::map<std::string, JsonView> claims_;
  JsonView default_class_;
};

}  // namespace podloop
