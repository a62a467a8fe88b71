#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "agent/cluster/client/api_server.h"

namespace podloop {

// Keys whose objects may differ from what the API server holds. A key waits at most once, is never written twice at
// a time, and is tried until it succeeds. During an outage the writers back off, not each key.
class WriteQueue {
 public:
  using Write = std::function<Task<Status>(std::string key)>;

  WriteQueue(ApiServer& api, size_t writers, Write write);

  void Add(const std::string& key);
  size_t size() const { return keys_.size(); }

 private:
  struct Key {
    bool added_again = false;  // Since its write began.
    RetryDelay delay{200ms, 20s};
    std::unique_ptr<Timer> retry;
    LastFailure failure;
  };
  Task<> WriteForever();
  void Enqueue(const std::string& key);
  void RetryLater(const std::string& key, const Error& error);

  ApiServer& api_;
  Write write_;
  std::map<std::string, Key> keys_;  // Each is ready, being written, or waiting for its retry.
  std::deque<std::string> ready_;
  Condition became_ready_;
  TaskGroup writers_;
};

}  // namespace podloop
