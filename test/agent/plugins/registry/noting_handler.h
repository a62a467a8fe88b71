#pragma once

#include <fmt/core.h>

#include <set>

#include "agent/plugins/registry/plugin_handler.h"
#include "base/loop/async.h"
#include "test/support/catch.h"

namespace podloop {

// Notes each call as "+ENDPOINT" or "-ENDPOINT>SUCCESSOR", and holds the registry to one Deregister a Register.
class NotingHandler final : public PluginHandler {
 public:
  explicit NotingHandler(Loop& loop) : loop_(loop) {}

  Task<Status> Register(Plugin plugin) override {
    CHECK(open_.insert(plugin.id).second);
    notes.push_back("+" + plugin.endpoint);
    if (hanging.contains(plugin.endpoint)) co_await Condition(loop_).Wait();
    co_return refusal.empty() ? Status() : Error{refusal};
  }
  void Deregister(const Plugin& plugin, const Plugin* successor) override {
    CHECK(open_.erase(plugin.id) == 1);
    notes.push_back(fmt::format("-{}>{}", plugin.endpoint, successor != nullptr ? successor->endpoint : ""));
  }

  std::vector<std::string> notes;
  std::set<std::string> hanging;
  std::string refusal;

 private:
  Loop& loop_;
  std::set<uint64_t> open_;
};

}  // namespace podloop
