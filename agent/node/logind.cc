#include "agent/node/logind.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <systemd/sd-bus.h>

#include <csignal>

#include "base/systemd/library.h"

namespace podloop {
namespace {

constexpr const char* kLogindName = "org.freedesktop.login1";
constexpr const char* kLogindPath = "/org/freedesktop/login1";
constexpr const char* kLogindManager = "org.freedesktop.login1.Manager";
constexpr Duration kBusCallLimit = 25s;

Error BusGone() { return {"the system bus has gone away", Code::kUnavailable}; }

}  // namespace

struct Logind::Method {
  const char* member;
  const char* interface = kLogindManager;
  const char* service = kLogindName;
  const char* path = kLogindPath;
};

void Logind::Unref::operator()(sd_bus* bus) const { LIBSYSTEMD(sd_bus_close_unref)(bus); }
void Logind::Unref::operator()(sd_bus_message* message) const { LIBSYSTEMD(sd_bus_message_unref)(message); }
void Logind::Unref::operator()(sd_bus_slot* slot) const { LIBSYSTEMD(sd_bus_slot_unref)(slot); }

Status Logind::Connect() {
  if (Status loaded = LoadLibsystemd(); !loaded) return loaded;
  sd_bus* bus = nullptr;
  if (const int result = LIBSYSTEMD(sd_bus_open_system)(&bus); result < 0)
    return SystemError("the system bus", -result);
  bus_.reset(bus);
  const auto on_signal = [](sd_bus_message* message, void* data, sd_bus_error*) {
    int active = 0;
    if (LIBSYSTEMD(sd_bus_message_read)(message, "b", &active) > 0)
      static_cast<Logind*>(data)->shutting_down_ = active != 0;
    return 0;
  };
  const int result = LIBSYSTEMD(sd_bus_match_signal_async)(bus, nullptr, kLogindName, kLogindPath, kLogindManager,
                                                           "PrepareForShutdown", on_signal, nullptr, this);
  if (result < 0) return SystemError("listening to logind", -result);
  socket_ = UniqueFd(fcntl(LIBSYSTEMD(sd_bus_get_fd)(bus), F_DUPFD_CLOEXEC, 0));
  auto watch = FdWatch::Start(loop_, socket_.get(), [this] { Process(); });
  if (!watch) return watch.error();
  watch_.emplace(std::move(*watch));
  Process();
  return {};
}

void Logind::Process() {
  int result = 1;
  while (result > 0) result = LIBSYSTEMD(sd_bus_process)(bus_.get(), nullptr);
  if (result < 0) watch_.reset();
  changed_.Notify();
}

template <class... Arguments>
Task<Result<Logind::Message>> Logind::Call(Method method, const char* types, Arguments... arguments) {
  const auto on_reply = [](sd_bus_message* message, void* data, sd_bus_error*) {
    static_cast<Message*>(data)->reset(LIBSYSTEMD(sd_bus_message_ref)(message));
    return 0;
  };
  Message reply;
  sd_bus_slot* pending = nullptr;
  const int result =
      LIBSYSTEMD(sd_bus_call_method_async)(bus_.get(), &pending, method.service, method.path, method.interface,
                                           method.member, on_reply, &reply, types, arguments...);
  if (result < 0) co_return SystemError(method.member, -result);
  const std::unique_ptr<sd_bus_slot, Unref> slot(pending);
  const TimePoint deadline = loop_.Now() + kBusCallLimit;
  while (!reply && watch_ && loop_.Now() < deadline) co_await changed_.WaitUntil(deadline);
  if (!reply) co_return watch_ ? Error{fmt::format("{}: no answer", method.member), Code::kTimeout} : BusGone();
  if (const sd_bus_error* error = LIBSYSTEMD(sd_bus_message_get_error)(reply.get())) {
    co_return Error{fmt::format("{}: {}", method.member, error->message != nullptr ? error->message : error->name)};
  }
  co_return std::move(reply);
}

Task<Result<UniqueFd>> Logind::Inhibit() {
  const auto reply = co_await Call({"Inhibit"}, "ssss", "shutdown", "podloop", "Pods are stopped in order", "delay");
  if (!reply) co_return reply.error();
  int borrowed = -1;
  LIBSYSTEMD(sd_bus_message_read)(reply->get(), "h", &borrowed);
  UniqueFd lock(fcntl(borrowed, F_DUPFD_CLOEXEC, 0));
  if (!lock) co_return SystemError("keeping the inhibitor lock", errno);
  co_return std::move(lock);
}

Task<Result<Duration>> Logind::MaxDelay() {
  const auto reply =
      co_await Call({"Get", "org.freedesktop.DBus.Properties"}, "ss", kLogindManager, "InhibitDelayMaxUSec");
  if (!reply) co_return reply.error();
  uint64_t microseconds = 0;
  LIBSYSTEMD(sd_bus_message_read)(reply->get(), "v", "t", &microseconds);
  // "infinity" is the largest number there is.
  co_return Duration(std::chrono::microseconds(std::min<uint64_t>(microseconds, Duration::max() / 1us)));
}

Task<Status> Logind::ReloadConfiguration() {
  const Method kill{"KillUnit", "org.freedesktop.systemd1.Manager", "org.freedesktop.systemd1",
                    "/org/freedesktop/systemd1"};
  const auto reply = co_await Call(kill, "ssi", "systemd-logind.service", "main", SIGHUP);
  co_return reply ? Status() : reply.error();
}

Task<Status> Logind::WaitUntilShuttingDown(bool wanted) {
  while (shutting_down_ != wanted && watch_) co_await changed_.Wait();
  co_return shutting_down_ == wanted ? Status() : BusGone();
}

}  // namespace podloop
