#include "agent/ctl/commands/presenting.h"

#include <fmt/core.h>

#include "agent/ctl/client/pod_address.h"
#include "agent/ctl/views/formats.h"

namespace podloop::ctl {

View ViewOf(const Options& options, std::FILE* to) {
  return {Terminal::Of(to), std::chrono::system_clock::now(), options.output == "wide", options.all_namespaces,
          ListNamespace(options)};
}

std::string PodRoute(const Options& options, std::string_view action, Query query) {
  return PodAddress{options.ns, options.pod}.Route(action, std::move(query));
}

std::string AppRoute(std::string_view app, std::string_view action, const Query& query) {
  return fmt::format("/v1/apps/{}/{}?{}", EscapeUrlPart(app), action, query.Text());
}

std::string ListNamespace(const Options& options) {
  if (options.all_namespaces || !options.app.empty()) return "";
  return options.ns.empty() && options.pod.empty() ? "default" : options.ns;
}

std::string ListRoute(const Options& options, std::string_view what, Query query) {
  query.Add("namespace", ListNamespace(options));
  query.Add("pod", options.pod);
  query.Add("labelSelector", options.selector);
  if (options.ns.empty()) query.Add("apps", "true");
  if (options.watch) query.Add("watch", "true");
  return fmt::format("/v1/{}?{}", what, query.Text());
}

bool WantsData(const Options& options) { return options.output == "json" || options.output == "yaml"; }

void PrintData(const Options& options, const json::value& value) {
  Print(options.output == "json" ? ToPrettyJson(value) : (options.watch ? "---\n" : "") + ToYaml(value));
}

Result<int> Present(const Options& options, const Result<json::value>& answer,
                    const std::function<std::string(const View&, JsonView)>& show) {
  if (!answer) return answer.error();
  if (WantsData(options)) {
    PrintData(options, *answer);
  } else {
    Print(show(ViewOf(options), *answer));
  }
  return 0;
}

void Note(std::string_view text) {
  const Terminal terminal = Terminal::Of(stderr);
  Print(terminal.Paragraph(Ink::kPlain, "", 0, text), stderr);
}

int Fail(const Error& error) {
  Print(Terminal::Of(stderr).Paragraph(Ink::kRed, "error:", 7, error.message), stderr);
  return error.reason == Reason::kNoAgent ? kExitNoAgent : kExitFailed;
}

}  // namespace podloop::ctl
