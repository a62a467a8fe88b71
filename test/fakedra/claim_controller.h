#pragma once

#include <array>
#include <set>

#include "test/fakeapi/fake_api.h"

namespace podloop::dra {

// The scheduler's and the controller manager's work on claims. It makes, allocates and reserves those that pods name,
// and frees them as soon as their pods have ended or gone at the API server, whatever still runs on the node.
// Each claim has the requests "left" and "right". One from a template is served by the first driver, any other by both.
class ClaimController {
 public:
  ClaimController(Loop& loop, FakeApi& api, std::array<std::string, 2> drivers);

  // By the UIDs of the claim and the pods.
  const std::set<std::string>& EverReservedFor(const std::string& uid) { return ever_reserved_[uid]; }

 private:
  struct Demand {
    std::set<std::string> pods;
    std::string owner;
  };

  Task<> FollowPods();
  std::map<std::string, Demand> Demands();
  void Meet(const std::string& name, const Demand& demand);
  json::object FreeDevice(std::string_view request, const std::string& driver, std::set<std::string>& taken) const;

  Loop& loop_;
  FakeApi& api_;
  std::array<std::string, 2> drivers_;
  std::map<std::string, std::set<std::string>> ever_reserved_;
  TaskGroup tasks_;
};

}  // namespace podloop::dra
