#pragma once

#include <functional>

#include "api/node.h"
#include "api/settings.h"
#include "base/loop.h"

namespace podloop {

// Sets NodeFacts::ips at once, and looks again from time to time for as long as the machine has no address.
class NodeAddresses {
 public:
  // `on_found` is called when an address turns up later.
  NodeAddresses(Loop& loop, NodeFacts& node, const NodeSettings& settings, std::function<void()> on_found);

 private:
  bool Look();

  NodeFacts& node_;
  std::vector<std::string> wanted_;
  std::function<void()> on_found_;
  Duration pause_ = 250ms;
  Timer retry_;
};

}  // namespace podloop
