#include "api/apps/unrendered.h"

#include <fmt/format.h>

namespace podloop {
namespace {

std::string_view BaseNameOf(std::string_view path) { return path.substr(path.rfind('/') + 1); }

Problem ChartProblem(std::string_view app, const AppFile& file, int line = 0) {
  return {.file = file.path,
          .line = line,
          .message = fmt::format("is part of a Helm chart that is not rendered; run: helm template {0} CHART | "
                                 "podloopctl apply {0} -f -",
                                 app)};
}

Problem KustomizationProblem(std::string_view app, const AppFile& file) {
  return {
      .file = file.path,
      .message = fmt::format(
          "is a kustomization that is not rendered; run: kubectl kustomize FOLDER | podloopctl apply {} -f -", app)};
}

// A ConfigMap may hold another program's template, so only a mark where reading failed counts.
bool HasTemplateMarkAt(std::string_view bytes, int line) {
  for (int number = 1; number < line && !bytes.empty(); ++number) {
    bytes.remove_prefix(std::min(bytes.find('\n'), bytes.size() - 1) + 1);
  }
  return line > 0 && bytes.substr(0, bytes.find('\n')).find("{{") != std::string_view::npos;
}

}  // namespace

std::optional<Problem> FindUnrendered(std::string_view app, std::span<const AppFile> files) {
  for (const AppFile& file : files) {
    const std::string_view name = BaseNameOf(file.path);
    if (name == "Chart.yaml") return ChartProblem(app, file);
    if (name == "kustomization.yaml" || name == "kustomization.yml" || name == "Kustomization") {
      return KustomizationProblem(app, file);
    }
  }
  return std::nullopt;
}

std::optional<Problem> FindUnrendered(std::string_view app, const AppFile& file, const Documents& read) {
  if (read.error && HasTemplateMarkAt(file.bytes, read.error->line)) return ChartProblem(app, file, read.error->line);
  for (const Document& document : read.documents) {
    const JsonView object = document.value;
    if (object["apiVersion"].Text().starts_with("kustomize.config.k8s.io/")) return KustomizationProblem(app, file);
    if (BaseNameOf(file.path) == "values.yaml" && !(object["apiVersion"] && object["kind"]))
      return ChartProblem(app, file);
  }
  return std::nullopt;
}

}  // namespace podloop
