# Prometheus alert rules for a machine that runs podloop without a cluster. They need /metrics and /metrics/probes;
# only PodloopDown depends on the job's name. See monitoring.md in podloop's manual.
groups:
  - name: podloop-pods
    rules:
      - alert: PodCrashLooping
        # The window bridges the moments in which the container runs.
        expr: |
          max_over_time(kube_pod_container_status_waiting_reason{reason="CrashLoopBackOff"}[5m]) == 1
          or max_over_time(kube_pod_init_container_status_waiting_reason{reason="CrashLoopBackOff"}[5m]) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.container }} in {{ $labels.namespace }}/{{ $labels.pod }} keeps crashing"
      - alert: ContainerRestartingOften
        expr: increase(kube_pod_container_status_restarts_total[1h]) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.container }} in {{ $labels.namespace }}/{{ $labels.pod }} restarts often"
      - alert: ContainerOutOfMemory
        expr: |
          kube_pod_container_status_last_terminated_reason{reason="OOMKilled"} == 1
          and ignoring (reason) time() - kube_pod_container_status_last_terminated_timestamp < 900
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.container }} in {{ $labels.namespace }}/{{ $labels.pod }} ran out of memory"
      - alert: ContainerCannotStart
        # Without the reason, which for a missing image changes with each attempt.
        expr: |
          max without (reason) (
            kube_pod_container_status_waiting_reason{reason!~"CrashLoopBackOff|PodInitializing|Stopped"}
            or kube_pod_init_container_status_waiting_reason{reason!~"CrashLoopBackOff|PodInitializing|Stopped"}
          ) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.container }} in {{ $labels.namespace }}/{{ $labels.pod }} cannot start"
      - alert: PodNotReady
        expr: |
          max without (condition) (kube_pod_status_ready{condition="true"}) == 0
          unless max without (phase) (kube_pod_status_phase{phase=~"Succeeded|Failed"}) == 1
          unless max without (reason) (kube_pod_status_reason{reason="Stopped"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} is not ready"
      - alert: PodFailed
        expr: kube_pod_status_phase{phase="Failed"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} has failed"
      - alert: ProbeCannotRun
        expr: rate(prober_probe_total{result="unknown"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A probe of {{ $labels.namespace }}/{{ $labels.pod }} cannot be run, so it protects nothing"

  - name: podloop-apps
    rules:
      - alert: AppReleaseFailed
        expr: podloop_app_release_failed == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The newest release of {{ $labels.app }} has failed; see podloopctl why app/{{ $labels.app }}"
      - alert: AppNotReady
        # Longer than the default progress deadline, so that a release which goes back in time does not count.
        expr: podloop_app_ready == 0 unless podloop_app_stopped == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app }} is not ready; see podloopctl why app/{{ $labels.app }}"
      - alert: AppFolderBroken
        expr: podloop_app_invalid == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The folder of {{ $labels.app }} has an error, so its changes are not released"
      - alert: AppsUnreadable
        expr: podloop_apps_readable == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The apps' folder cannot be read, so no change is released"
      - alert: AppJobFailed
        expr: podloop_app_job_failed == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} of {{ $labels.app }} has failed"
      - alert: ServiceRulesFailing
        expr: podloop_service_rules_failing == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "podloop cannot set its nftables rules, so traffic may go to pods that are gone"

  - name: podloop-agent
    rules:
      - alert: PodloopDown
        expr: min without (metrics_path) (up{job="podloop"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "podloop does not answer, so nothing restarts or probes its pods"
      - alert: ContainerRuntimeDown
        expr: time() - kubelet_pleg_last_seen_seconds > 180
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "podloop cannot list the container runtime"
      - alert: ManifestBroken
        expr: podloop_manifest_errors > 0 or podloop_manifest_source_readable == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A manifest is broken or cannot be read; its last good pods still run"
      - alert: ReleaseBehind
        expr: podloop_releases_behind > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A pod does not run what its file says ({{ $labels.state }})"
      - alert: PodEvicted
        # A signal's series begins with its first eviction. The window bridges failed scrapes, which look the same.
        expr: |
          kubelet_evictions > last_over_time(kubelet_evictions[10m] offset 15m)
          or (kubelet_evictions unless last_over_time(kubelet_evictions[10m] offset 15m))
        labels: {severity: warning}
        annotations:
          summary: "A pod was evicted for {{ $labels.eviction_signal }}"
      - alert: StateCannotBeStored
        expr: podloop_checkpoint_problems > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "podloop's state disk is full, read-only or damaged"
