#include "agent/server/node_logs.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "agent/server/byte_range.h"
#include "agent/server/journal_query.h"
#include "agent/server/log_files.h"
#include "agent/server/route_helpers.h"
#include "base/loop/async.h"
#include "base/process/command.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kLogPieceBytes = 64 << 10;
constexpr size_t kMostJournalBytes = 8 << 20;

std::string EscapeHtml(std::string_view text) {
  std::string escaped;
  for (const char c : ValidUtf8(text)) {
    if (std::string_view("&<>\"'").find(c) == std::string_view::npos) {
      escaped += c;
    } else {
      escaped += fmt::format("&#{};", static_cast<int>(c));
    }
  }
  return escaped;
}

std::string LinkTo(std::string_view name) {
  const bool is_folder = name.ends_with('/');
  const std::string target = EscapeUrlPart(name.substr(0, name.size() - (is_folder ? 1 : 0)));
  return fmt::format("<a href=\"{}{}\">{}</a>\n", target, is_folder ? "/" : "", EscapeHtml(name));
}

Task<> SendListing(const LogEntry& folder, HttpExchange& exchange) {
  // The links are relative, so that they work through the API server's proxy.
  if (!exchange.path().ends_with('/')) {
    exchange.AddHeader("Location", EscapeUrlPart(exchange.segments().back()) + "/");
    co_return exchange.Respond(301, "");
  }
  Status sent = co_await exchange.BeginStream(200, "text/html; charset=utf-8");
  std::string text = "<!doctype html>\n<meta name=\"viewport\" content=\"width=device-width\">\n<pre>\n";
  for (size_t i = 0; sent && i < folder.names.size(); ++i) {
    text += LinkTo(folder.names[i]);
    if (text.size() < kLogPieceBytes) continue;
    sent = co_await exchange.Write(text);
    text.clear();
  }
  if (folder.has_more_names) text += fmt::format("Only {} names are shown.\n", kMostListedNames);
  text += "</pre>\n";
  if (sent) std::ignore = co_await exchange.Write(text);
}

// What the file held when it was opened. It goes out as plain text whatever it holds, since pods write these files.
Task<> SendLogFile(Loop& loop, std::shared_ptr<const LogEntry> entry, HttpExchange& exchange) {
  const HttpHeaders& headers = exchange.request().headers;
  // No validator is handed out, so none that comes back can match.
  const auto asked = FindHeader(headers, "If-Range") ? std::nullopt : FindHeader(headers, "Range");
  const Result<std::optional<ByteRange>> part = ParseByteRange(asked.value_or(""), entry->size);
  if (!part) {
    exchange.AddHeader("Content-Range", fmt::format("bytes */{}", entry->size));
    co_return exchange.Respond(416, part.error().message + "\n");
  }
  const ByteRange range = part->value_or(ByteRange{0, entry->size});
  exchange.AddHeader("Accept-Ranges", "bytes");
  if (*part)
    exchange.AddHeader("Content-Range", fmt::format("bytes {}-{}/{}", range.begin, range.end - 1, entry->size));
  Status sent = co_await exchange.BeginStream(*part ? 206 : 200, kPlainText);
  for (uint64_t at = range.begin; sent && at < range.end;) {
    const size_t bytes = std::min<uint64_t>(range.end - at, kLogPieceBytes);
    const auto piece = co_await Offload(loop, [entry, at, bytes] { return ReadLogPiece(*entry, at, bytes); });
    if (!piece || piece->empty()) co_return exchange.Abort();
    at += piece->size();
    sent = co_await exchange.Write(*piece);
  }
}

Task<> SendJournal(UvLoop& loop, HttpExchange& exchange) {
  Result<std::vector<std::string>> arguments = JournalCommand(exchange.query());
  if (!arguments) co_return exchange.Respond(400, arguments.error().message + "\n");
  Command command{.arguments = std::move(*arguments), .max_output_bytes = kMostJournalBytes, .capture_errors = true};
  Result<CommandExit> ran = co_await RunCommand(loop, std::move(command));
  if (ran.Is(Code::kInvalid))
    co_return exchange.Respond(400, "the answer is over 8 MiB; narrow it with tailLines, sinceTime or pattern\n");
  if (!ran) co_return exchange.Respond(500, "journalctl: " + ran.error().message + "\n");
  // It exits with 1 and no complaint when the pattern matches nothing.
  if (!ran->Succeeded() && !ran->errors.empty()) co_return exchange.Respond(500, "journalctl: " + ran->errors);
  exchange.Respond(200, std::move(ran->output));
}

}  // namespace

Task<> ServeNodeLogs(UvLoop& loop, const Settings& settings, std::string folder, HttpExchange& exchange) {
  if (!settings.secure_server.system_log_handler) co_return exchange.Respond(405, "logs endpoint is disabled.\n");
  std::vector<std::string> segments(exchange.segments().begin() + 1, exchange.segments().end());
  const std::optional<std::string_view> subject = exchange.query().Find("query");
  if (subject) {
    if (!settings.secure_server.system_log_query)
      co_return exchange.Respond(405, "node log queries are disabled; set enableSystemLogQuery\n");
    if (!segments.empty()) co_return exchange.Respond(406, "path not allowed in query mode\n");
    if (subject->find('/') == std::string_view::npos) co_return co_await SendJournal(loop, exchange);
    if (exchange.query().pairs.size() > 1) co_return exchange.Respond(400, "a query for a file takes no options\n");
    for (const std::string_view segment : Split(*subject, '/')) {
      if (!segment.empty()) segments.emplace_back(segment);
    }
  }
  std::vector<std::string> roots{std::move(folder), settings.paths.pod_logs_dir};
  Result<LogEntry> entry = co_await Offload(
      loop, [roots = std::move(roots), segments = std::move(segments)] { return OpenLogEntry(roots, segments); });
  if (entry.Is(Code::kNotFound) || (entry && subject && !entry->file)) co_return RespondNotFound(exchange);
  if (!entry) co_return exchange.Respond(500, entry.error().message + "\n");
  if (!entry->file) co_return co_await SendListing(*entry, exchange);
  co_await SendLogFile(loop, std::make_shared<const LogEntry>(std::move(*entry)), exchange);
}

}  // namespace podloop
