#pragma once

#include <set>

#include "agent/releases/data_use.h"
#include "api/apps/app.h"

namespace podloop::apps {

// One revision's objects, indexed.
class Blueprint {
 public:
  Blueprint(AppPtr spec, std::string_view salt);

  const AppSpec& spec() const { return *spec_; }
  const AppPtr& shared_spec() const { return spec_; }
  const Workload* Find(std::string_view title) const;
  DataPtr FindData(const std::string& ns, const DataName& name) const;
  // It changes with the template and with the ConfigMaps and Secrets that the containers use.
  const std::string& VersionOf(const Workload& workload) const { return versions_.at(&workload); }
  // With those that its StatefulSets' templates give.
  std::vector<ClaimSpec> DeclaredClaims() const;
  // As namespace/name: declared, or named by a pod.
  std::set<std::string> ClaimsInUse() const;

 private:
  AppPtr spec_;
  std::map<std::string, const Workload*, std::less<>> workloads_;
  std::map<std::pair<std::string, DataName>, DataPtr> data_;
  std::map<const Workload*, std::string> versions_;
};

// By revision.
using Blueprints = std::map<int, std::shared_ptr<const Blueprint>>;

// As namespace/name, without those of its claim templates.
std::set<std::string> ClaimsOf(const Workload& workload);

}  // namespace podloop::apps
