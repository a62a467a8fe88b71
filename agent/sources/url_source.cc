#include "agent/sources/url_source.h"

#include <fmt/format.h>

#include "base/net/http_client.h"
#include "base/net/proxy_rules.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr Duration kFetchTimeout = 10s;
constexpr std::string_view kEmptyAnswer =
    "the answer is empty; to ask for no pods, serve {apiVersion: v1, kind: PodList, items: []}";

// Without the credentials and the query, which often holds a token.
std::string PublicName(std::string_view url) {
  const auto parsed = ParseUrl(url);
  if (!parsed) return "staticPodURL";
  const std::string text = parsed->Text();
  return text.substr(0, text.find('?'));
}

}  // namespace

UrlSource::UrlSource(UvLoop& loop, SourceSettings settings, ManifestStore& store)
    : loop_(loop), settings_(std::move(settings)), store_(store) {
  tasks_.Spawn(Poll());
}

Task<> UrlSource::Poll() {
  const std::string name = PublicName(settings_.static_pod_url);
  Catalogue& catalogue = store_.catalogue();
  std::optional<uint64_t> last_body;
  co_await Sleep(loop_, 0s);
  while (true) {
    Duration pause = settings_.http_check_frequency;
    if (auto body = co_await Fetch(); !body) {
      store_.Publish(name, body.error().message);
    } else {
      if (const uint64_t fingerprint = Fingerprint(*body); std::exchange(last_body, fingerprint) != fingerprint) {
        auto read = [text = std::move(*body), from = store_.OriginOf(name)] {
          // A server that is being restarted or deployed to answers so too.
          return Trim(text).empty() ? Unreadable(from.origin, std::string(kEmptyAnswer)) : ReadContents(text, from);
        };
        FileReading reading = co_await Offload(loop_, std::move(read));
        const Catalogue::Answer answer = catalogue.Offer(name, std::move(reading));
        if (answer != Catalogue::Answer::kTaken) last_body.reset();
        if (answer == Catalogue::Answer::kAwaitsRuntime) pause = std::min(pause, kSettleTime);
        // After a change of staticPodURL, the old one's pods stay until the new one has served something usable.
        for (const std::string& earlier_url : catalogue.Paths()) {
          if (earlier_url != name && catalogue.GoodVersion(name) != nullptr) catalogue.Forget(earlier_url);
        }
      }
      store_.Publish(name, "");
    }
    co_await Sleep(loop_, pause);
  }
}

Task<Result<std::string>> UrlSource::Fetch() {
  const auto url = ParseUrl(settings_.static_pod_url);
  if (!url) co_return url.error();
  auto get = HttpGet(loop_, *url, settings_.static_pod_url_headers, kMaxFileBytes, ProxyRules::FromEnvironment());
  auto answer = co_await WithTimeout(loop_, kFetchTimeout, std::move(get));
  if (!answer) co_return Error{"no answer in " + FormatDuration(kFetchTimeout), Code::kTimeout};
  Result<HttpResponse>& response = *answer;
  if (!response) co_return response.error();
  if (response->status != 200) co_return Error{fmt::format("it answers with status {}", response->status)};
  co_return std::move(response->body);
}

}  // namespace podloop
