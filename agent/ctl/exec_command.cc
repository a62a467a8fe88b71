#include "agent/ctl/commands.h"
#include "agent/ctl/pod_address.h"
#include "base/text.h"

namespace podloop::ctl {

Result<int> Exec(Client& client, const Options& options) {
  if (options.input || options.tty) return Error{"exec has no input or terminal"};
  const json::object body{{"command", ToJson(options.words)},
                          {"timeoutSeconds", std::chrono::ceil<Seconds>(options.timeout.value_or(0s)).count()}};
  const auto answer =
      client.Call({.method = "POST",
                   .target = PodAddress{options.ns, options.pod}.Route("exec", {{{"container", options.container}}}),
                   .body = json::serialize(body)},
                  std::nullopt);
  if (!answer) return answer.error();
  const JsonView output = *answer;
  Print(DecodeBase64(output["stdout"].Text()).value_or(""));
  Print(DecodeBase64(output["stderr"].Text()).value_or(""), stderr);
  const int64_t code = output["exitCode"].Int();
  return code >= 0 && code < 256 ? static_cast<int>(code) : kExitFailed;
}

}  // namespace podloop::ctl
