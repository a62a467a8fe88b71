# promtool test rules podloop.rules.test.yml
# Each case lists all the alerts that fire, so it also shows that the others keep quiet.
rule_files: [podloop.rules.yml]
tests:
  - name: crashes, with a short run between them
    interval: 1m
    input_series:
      - {series: 'kube_pod_container_status_waiting_reason{pod="web",reason="CrashLoopBackOff"}', values: 1x4 stale 1x10}
      - {series: 'kube_pod_init_container_status_waiting_reason{pod="db",reason="CrashLoopBackOff"}', values: 1x16}
      - {series: 'kube_pod_container_status_waiting_reason{pod="once",reason="CrashLoopBackOff"}', values: 1 stale}
      - {series: 'kube_pod_container_status_restarts_total{pod="web"}', values: 0+1x16}
      - {series: 'kube_pod_container_status_restarts_total{pod="long-ago"}', values: 50x16}
    promql_expr_test:
      - expr: &firing count by (alertname, pod) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: []
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="PodCrashLooping",pod="web"}', value: 1}
          - {labels: '{alertname="PodCrashLooping",pod="db"}', value: 1}
          - {labels: '{alertname="ContainerRestartingOften",pod="web"}', value: 1}

  - name: a kill for memory is news for a quarter of an hour
    interval: 1m
    input_series:
      - series: 'kube_pod_container_status_last_terminated_reason{namespace="n",pod="web",container="app",reason="OOMKilled"}'
        values: 1x20
      - series: 'kube_pod_container_status_last_terminated_timestamp{namespace="n",pod="web",container="app"}'
        values: 0x20
    alert_rule_test:
      - alertname: ContainerOutOfMemory
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: "n", pod: web, container: app, reason: OOMKilled}
            exp_annotations: {summary: app in n/web ran out of memory}
      - {alertname: ContainerOutOfMemory, eval_time: 20m, exp_alerts: []}

  - name: an image that cannot be pulled, a job that is done and one that has failed
    interval: 1m
    input_series:
      - {series: 'kube_pod_container_status_waiting_reason{pod="web",reason="ErrImagePull"}', values: 1x7 stale}
      - {series: 'kube_pod_container_status_waiting_reason{pod="web",reason="ImagePullBackOff"}', values: _x8 1x9}
      - {series: 'kube_pod_status_ready{pod="web",condition="true"}', values: 0x16}
      - {series: 'kube_pod_status_phase{pod="web",phase="Failed"}', values: 0x16}
      - {series: 'kube_pod_status_ready{pod="well",condition="true"}', values: 1x16}
      - {series: 'kube_pod_status_ready{pod="well",condition="false"}', values: 0x16}
      - {series: 'kube_pod_status_ready{pod="done",condition="true"}', values: 0x16}
      - {series: 'kube_pod_status_phase{pod="done",phase="Succeeded"}', values: 1x16}
      - {series: 'kube_pod_status_ready{pod="lost",condition="true"}', values: 0x16}
      - {series: 'kube_pod_status_phase{pod="lost",phase="Failed"}', values: 1x16}
      - {series: 'kube_pod_status_ready{pod="stopped",condition="true"}', values: 0x16}
      - {series: 'kube_pod_status_reason{pod="stopped",reason="Stopped"}', values: 1x16}
      - {series: 'kube_pod_container_status_waiting_reason{pod="stopped",reason="Stopped"}', values: 1x16}
    promql_expr_test:
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="ContainerCannotStart",pod="web"}', value: 1}
          - {labels: '{alertname="PodNotReady",pod="web"}', value: 1}
          - {labels: '{alertname="PodFailed",pod="lost"}', value: 1}

  - name: an agent that is well for twenty minutes, and then has every trouble
    interval: 1m
    input_series:
      - {series: 'up{job="podloop"}', values: 1x20 0x20}
      - {series: 'up{job="other"}', values: 0x40}
      - {series: kubelet_pleg_last_seen_seconds, values: 0+60x20 1200x20}
      - {series: podloop_manifest_errors, values: 0x20 1x20}
      - {series: podloop_manifest_source_readable, values: 1x40}
      - {series: podloop_releases_behind, values: 0x20 1x20}
      - {series: podloop_checkpoint_problems, values: 0x20 1x20}
      - {series: 'prober_probe_total{pod="web",result="unknown"}', values: 3x20 4+1x20}
      - {series: 'kubelet_evictions{eviction_signal="memory.available"}', values: 1x30 2x10}
      - {series: 'kubelet_evictions{eviction_signal="nodefs.available"}', values: _x30 1x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="PodloopDown"}', value: 1}
          - {labels: '{alertname="ContainerRuntimeDown"}', value: 1}
          - {labels: '{alertname="ManifestBroken"}', value: 1}
          - {labels: '{alertname="ReleaseBehind"}', value: 1}
          - {labels: '{alertname="StateCannotBeStored"}', value: 1}
          - {labels: '{alertname="ProbeCannotRun",pod="web"}', value: 1}
          - {labels: '{alertname="PodEvicted"}', value: 2}
  - name: a failed scrape does not bring an old eviction back
    interval: 1m
    input_series:
      - {series: 'kubelet_evictions{eviction_signal="memory.available"}', values: "1x29 stale 1x30"}
    alert_rule_test:
      - {eval_time: 45m, alertname: PodEvicted, exp_alerts: []}

  - name: apps that are well, stopped, slow to release, reverted, down and mistyped
    interval: 1m
    input_series:
      - {series: 'podloop_app_ready{app="well"}', values: 1x20}
      - {series: 'podloop_app_release_failed{app="well"}', values: 0x20}
      - {series: 'podloop_app_invalid{app="well"}', values: 0x17 1x2}
      - {series: 'podloop_app_ready{app="stopped"}', values: 0x20}
      - {series: 'podloop_app_stopped{app="stopped"}', values: 1x20}
      - {series: 'podloop_app_ready{app="slow"}', values: 1x8 0x11}
      - {series: 'podloop_app_ready{app="reverted"}', values: 0x11 1x8}
      - {series: 'podloop_app_release_failed{app="reverted"}', values: 0x10 1x9}
      - {series: 'podloop_app_ready{app="down"}', values: 0x20}
      - {series: 'podloop_app_stopped{app="down"}', values: 0x20}
      - {series: 'podloop_app_invalid{app="mistyped"}', values: 1x20}
    promql_expr_test:
      - expr: count by (alertname, app) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="AppReleaseFailed",app="reverted"}', value: 1}
          - {labels: '{alertname="AppNotReady",app="down"}', value: 1}
          - {labels: '{alertname="AppFolderBroken",app="mistyped"}', value: 1}

  - name: a failed run is news until a later one succeeds
    interval: 1m
    input_series:
      - {series: 'podloop_app_job_failed{app="shop",namespace="n",kind="CronJob",name="nightly"}', values: 1x9 0x10}
    alert_rule_test:
      - alertname: AppJobFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, app: shop, namespace: "n", kind: CronJob, name: nightly}
            exp_annotations: {summary: CronJob n/nightly of shop has failed}
      - {alertname: AppJobFailed, eval_time: 15m, exp_alerts: []}

  - name: the apps' folder and nft fail for a moment, and then for good
    interval: 1m
    input_series:
      - {series: podloop_apps_readable, values: 1x3 0 1x5 0x10}
      - {series: podloop_service_rules_failing, values: 0x3 1 0x5 1x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="AppsUnreadable"}', value: 1}
          - {labels: '{alertname="ServiceRulesFailing"}', value: 1}
