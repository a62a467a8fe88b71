#include "agent/ctl/client/following.h"

#include <thread>

namespace podloop::ctl {
namespace {

constexpr Duration kReconnectPause = 200ms;

bool IsAgentLost(const Error& error) { return error.reason == Reason::kNoAgent || error.reason == Reason::kBrokenOff; }

}  // namespace

Result<json::value> Follow(Client& client, const std::string& target, Patience patience,
                           const std::function<void(JsonView)>& receive) {
  UvLoop& loop = client.loop();
  const TimePoint began = loop.Now();
  std::optional<TimePoint> lost_at;
  json::value last;
  const auto take = [&](const json::value& line) {
    last = line;
    lost_at.reset();
    receive(last);
  };
  for (;;) {
    const Client::Limit left = patience.limit ? Client::Limit(*patience.limit - (loop.Now() - began)) : std::nullopt;
    const Status ended = client.StreamJsonLines(target, take, left);
    if (ended || ended.error().reason == Reason::kTimedOut) return last;
    if (!lost_at) lost_at = loop.Now();
    if ((last.is_null() && !patience.agent_was_there) || !IsAgentLost(ended.error())) return ended.error();
    if (loop.Now() - *lost_at > patience.absence) return ended.error();
    if (patience.limit && loop.Now() - began >= *patience.limit) return ended.error();
    std::this_thread::sleep_for(kReconnectPause);
  }
}

Result<json::value> CallAgainIfLost(Client& client, const HttpRequest& request, Duration absence) {
  const TimePoint began = client.loop().Now();
  for (;;) {
    Result<json::value> answer = client.Call(request, 2min);
    if (answer || !IsAgentLost(answer.error()) || client.loop().Now() - began > absence) return answer;
    std::this_thread::sleep_for(kReconnectPause);
  }
}

}  // namespace podloop::ctl
