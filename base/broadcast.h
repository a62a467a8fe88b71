#pragma once

#include <functional>
#include <list>
#include <memory>

namespace podloop {

// Listening lasts as long as this handle.
using Subscription = std::shared_ptr<void>;

// Calls listeners in the order they came. A listener may subscribe and unsubscribe while it is called.
template <class... Args>
class Broadcast {
 public:
  using Listener = std::function<void(Args...)>;

  [[nodiscard]] Subscription Subscribe(Listener listener) {
    auto held = std::make_shared<Listener>(std::move(listener));
    listeners_.push_back(held);
    return held;
  }

  void Send(Args... args) {
    ++depth_;
    for (const std::weak_ptr<Listener>& entry : listeners_) {
      if (const auto listener = entry.lock()) (*listener)(args...);
    }
    if (--depth_ == 0) listeners_.remove_if([](const auto& entry) { return entry.expired(); });
  }

 private:
  std::list<std::weak_ptr<Listener>> listeners_;
  int depth_ = 0;
};

}  // namespace podloop
