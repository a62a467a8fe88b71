#pragma once

// Objects as text. Each argument is flow-style YAML that joins the members of one mapping.

#include <fmt/format.h>

#include "api/apps/read_app.h"
#include "base/text.h"
#include "test/support/catch.h"

namespace podloop {

inline std::string ObjectText(std::string_view version, std::string_view kind, std::string_view members = "",
                              std::string_view metadata = "name: a") {
  return fmt::format("---\n{{apiVersion: {}, kind: {}, metadata: {{{}}}, {}}}\n", version, kind, metadata, members);
}

inline std::string TemplateText(std::string_view pod = "", std::string_view container = "") {
  return fmt::format(
      "template: {{metadata: {{labels: {{app: a}}}}, spec: {{containers: [{{name: c, image: 'c:1', {}}}], {}}}}}",
      container, pod);
}

inline std::string WorkloadText(std::string_view kind, std::string_view spec = "", std::string_view pod = "",
                                std::string_view container = "", std::string_view metadata = "name: a") {
  return ObjectText(
      "apps/v1", kind,
      fmt::format("spec: {{selector: {{matchLabels: {{app: a}}}}, {}, {}}}", TemplateText(pod, container), spec),
      metadata);
}

inline std::string JobText(std::string_view spec = "", std::string_view metadata = "name: a") {
  return ObjectText("batch/v1", "Job", fmt::format("spec: {{{}, {}}}", TemplateText("restartPolicy: Never"), spec),
                    metadata);
}

inline std::string CronJobText(std::string_view spec, std::string_view metadata = "name: a") {
  return ObjectText(
      "batch/v1", "CronJob",
      fmt::format("spec: {{jobTemplate: {{spec: {{{}}}}}, {}}}", TemplateText("restartPolicy: Never"), spec), metadata);
}

inline std::string ServiceText(std::string_view spec = "", std::string_view port = "",
                               std::string_view metadata = "name: a") {
  return ObjectText("v1", "Service",
                    fmt::format("spec: {{selector: {{app: a}}, ports: [{{port: 80, {}}}], {}}}", port, spec), metadata);
}

inline std::string ClaimText(std::string_view spec = "", std::string_view mode = "ReadWriteOnce") {
  return ObjectText(
      "v1", "PersistentVolumeClaim",
      fmt::format("spec: {{accessModes: [{}], resources: {{requests: {{storage: 1Gi}}}}, {}}}", mode, spec));
}

inline AppReading ReadText(std::string text) {
  const AppFile files[] = {{"f", std::move(text)}};
  return ReadApp("shop", files);
}

inline std::string ProblemsText(const AppReading& reading) {
  std::vector<std::string> lines;
  lines.reserve(reading.problems.size());
  for (const Problem& problem : reading.problems) lines.push_back(Describe(problem));
  return Join(lines, "\n");
}

inline AppPtr ValidApp(std::string text) {
  const AppReading reading = ReadText(std::move(text));
  INFO(ProblemsText(reading));
  REQUIRE(reading.app);
  return reading.app;
}

}  // namespace podloop
