#pragma once

// An app's folder as a few values that a test can edit.

#include "api/apps/read_app.h"

namespace podloop {

// A workload of one container. Its command says how it acts: `serve` runs, `deaf` runs and fails its probes, `crash`
// exits with 1, and `work` exits with 0.
struct Part {
  WorkloadKind kind = WorkloadKind::kDeployment;
  std::string name = "web";
  std::string command = "serve";
  int mark = 1;  // Another one makes it another template.
  std::string image = "app:1";
  bool probed = true;
  bool reads_config = false;
  bool reads_secret = false;
  std::string pod_fields{};  // More of the pod's spec, with a comma at the end.

  int replicas = 1;
  bool recreate = false;
  int surge = 1;
  int unavailable = 0;
  int min_ready_seconds = 0;
  bool ordered = true;
  int target_port = 80;

  int parallelism = 1;
  int completions = 1;
  int backoff_limit = 2;
  int deadline_seconds = 0;
  bool restarts = false;  // OnFailure, as against Never.
  std::string hook{};

  int period_minutes = 1;
  std::string concurrency = "Allow";

  bool IsJob() const { return kind == WorkloadKind::kJob || kind == WorkloadKind::kCronJob; }
};

// A Deployment has a Service of its name and a progress deadline of a minute. A StatefulSet has the claim template
// `data`.
struct Chart {
  std::vector<Part> parts;
  // A container that reads the value "bad" crashes.
  std::string config = "c";
  std::string secret = "s";
  std::string ns = "default";
  std::string more_objects{};

  const Part* Find(std::string_view name) const;
  AppReading Read(std::string_view app) const;
};

}  // namespace podloop
