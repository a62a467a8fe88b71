#pragma once

#include <memory>

#include "base/files.h"
#include "base/loop/async.h"
#include "base/loop/uv_loop.h"

struct sd_bus;
struct sd_bus_message;
struct sd_bus_slot;

namespace podloop {

// A connection to systemd-logind on the system bus. It never blocks.
class Logind {
 public:
  explicit Logind(UvLoop& loop) : loop_(loop), changed_(loop) {}

  Status Connect();
  // A shutdown waits, for up to MaxDelay(), until the descriptor is closed.
  Task<Result<UniqueFd>> Inhibit();
  Task<Result<Duration>> MaxDelay();
  Task<Status> ReloadConfiguration();
  // Ends once logind announces a shutdown (true) or calls it off (false). Fails if the bus goes away.
  Task<Status> WaitUntilShuttingDown(bool wanted);

 private:
  struct Unref {
    void operator()(sd_bus* bus) const;
    void operator()(sd_bus_message* message) const;
    void operator()(sd_bus_slot* slot) const;
  };
  using Message = std::unique_ptr<sd_bus_message, Unref>;
  struct Method;

  template <class... Arguments>
  Task<Result<Message>> Call(Method method, const char* types, Arguments... arguments);
  void Process();

  UvLoop& loop_;
  std::unique_ptr<sd_bus, Unref> bus_;
  UniqueFd socket_;  // A duplicate: sd-bus closes its own while the watch is still on.
  std::optional<FdWatch> watch_;
  bool shutting_down_ = false;
  Condition changed_;
};

}  // namespace podloop
