#include "runtime/images/provider_inquiry.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/words.h"

namespace podloop {
namespace {

constexpr Duration kPatienceWithProviders = 10s;

}  // namespace

ProviderInquiry::ProviderInquiry(Loop& loop, CredentialProviders& providers, References& references, const PodPtr& pod,
                                 const ImageName& image)
    : loop_(loop), began_at_(loop.Now()), answered_(loop) {
  for (const CredentialProvider* provider : providers.For(image)) questions_.push_back({provider});
  for (Question& question : questions_) {
    tasks_.Spawn(Await(question, providers.Ask(*question.provider, references, pod, image)));
  }
}

Task<> ProviderInquiry::Await(Question& question, Task<Result<Keyring>> answer) {
  question.answer = co_await answer;
  answered_.Notify();
}

Task<Keyring> ProviderInquiry::Next() {
  const auto is_open = [](const Question& question) { return !question.answer; };
  const auto is_new = [](const Question& question) { return question.answer && !question.taken; };
  if (std::exchange(first_round_, false)) {
    const TimePoint deadline = began_at_ + kPatienceWithProviders;
    while (std::ranges::any_of(questions_, is_open) && loop_.Now() < deadline) co_await answered_.WaitUntil(deadline);
  } else {
    while (!IsOver() && std::ranges::none_of(questions_, is_new)) co_await answered_.Wait();
  }
  Keyring logins;
  for (Question& question : questions_) {
    if (!is_new(question)) continue;
    question.taken = true;
    if (const Result<Keyring>& answer = *question.answer) logins.insert(logins.end(), answer->begin(), answer->end());
  }
  co_return logins;
}

bool ProviderInquiry::IsOver() const { return std::ranges::all_of(questions_, &Question::taken); }

std::string ProviderInquiry::DescribeWait() const {
  std::vector<std::string> names;
  for (const Question& question : questions_) {
    if (!question.answer) names.push_back("\"" + question.provider->name + "\"");
  }
  if (names.empty()) return "";
  return fmt::format("waiting for credential provider {} for {}", Join(names, " and "),
                     words::Roughly(loop_.Now() - began_at_));
}

std::vector<std::string> ProviderInquiry::Troubles() const {
  std::vector<std::string> troubles;
  for (const Question& question : questions_) {
    if (!question.answer) continue;
    if (const Result<Keyring>& answer = *question.answer; !answer) {
      troubles.push_back(answer.error().message);
    } else if (answer->empty()) {
      troubles.push_back(fmt::format("credential provider \"{}\" has no login for it", question.provider->name));
    }
  }
  return troubles;
}

}  // namespace podloop
