#include "agent/cluster/client/write_queue.h"

#include "base/log.h"

namespace podloop {

WriteQueue::WriteQueue(ApiServer& api, size_t writers, Write write)
    : api_(api), write_(std::move(write)), became_ready_(api.loop()) {
  for (size_t i = 0; i < writers; ++i) writers_.Spawn(WriteForever());
}

void WriteQueue::Add(const std::string& key) {
  const auto [entry, added] = keys_.try_emplace(key);
  Key& state = entry->second;
  state.added_again = true;
  if (added) Enqueue(key);
  // What was refused is no longer what would be sent.
  if (state.retry && state.retry->due()) state.retry->StartNoLaterThan(api_.loop().Now() + 1s);
}

void WriteQueue::Enqueue(const std::string& key) {
  ready_.push_back(key);
  became_ready_.Notify();
}

Task<> WriteQueue::WriteForever() {
  RetryDelay outage(500ms, 20s);
  for (;;) {
    while (ready_.empty()) co_await became_ready_.Wait();
    const std::string key = std::move(ready_.front());
    ready_.pop_front();
    Key& state = keys_[key];  // Only this writer can erase it.
    state.added_again = false;
    const Status written = co_await write_(key);
    if (written.Is(Code::kUnavailable)) {
      Enqueue(key);
      co_await api_.Pause(outage.Next(api_.loop()));
      continue;
    }
    outage.Reset();
    if (!written) {
      RetryLater(key, written.error());
    } else if (state.added_again) {
      Enqueue(key);
    } else {
      keys_.erase(key);
    }
  }
}

void WriteQueue::RetryLater(const std::string& key, const Error& error) {
  Key& state = keys_[key];
  if (state.failure.IsNews(error)) log::Warn("{}; will retry", error.message);
  state.retry = std::make_unique<Timer>(api_.loop(), [this, key] { Enqueue(key); });
  state.retry->Start(state.delay.Next(api_.loop()));
}

}  // namespace podloop
