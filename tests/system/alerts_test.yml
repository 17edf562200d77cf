rule_files: [../../deploy/alerts.yml]
tests:
  - name: only findings that count raise an alert
    interval: 1m
    input_series:
      - {series: 'gputopo_finding{instance="a",rule="link-width",severity="error",accepted="false"}', values: 1x40}
      - {series: 'gputopo_finding{instance="b",rule="link-width",severity="error",accepted="true"}', values: 1x40}
      - {series: 'gputopo_finding{instance="c",rule="slot-limit",severity="warning",accepted="false"}', values: 1x40}
      - {series: 'gputopo_finding{instance="d",rule="shared-uplink",severity="note",accepted="false"}', values: 1x40}
    alert_rule_test:
      - eval_time: 35m
        alertname: GpuTransferError
        exp_alerts:
          - exp_labels: {instance: a, rule: link-width, severity: critical, accepted: "false"}
            exp_annotations: {summary: link-width on a}
      - eval_time: 35m
        alertname: GpuTransferWarning
        exp_alerts:
          - exp_labels: {instance: c, rule: slot-limit, severity: warning, accepted: "false"}
            exp_annotations: {summary: slot-limit on c}
  - name: changes alert, and steady states do not
    interval: 1m
    input_series:
      - {series: 'gputopo_gpus{instance="a"}', values: 8x10 7x30}
      - {series: 'gputopo_gpus{instance="b"}', values: 4x40}
      - {series: 'gputopo_link_aer_errors_total{instance="a"}', values: 0+100x40}
      - {series: 'gputopo_gpu_replays_total{instance="b"}', values: 120+1x40}
      - {series: 'gputopo_last_run_timestamp_seconds{instance="a"}', values: 0x40}
      - {series: 'gputopo_last_run_timestamp_seconds{instance="b"}', values: 0+60x40}
    alert_rule_test:
      - eval_time: 35m
        alertname: GpuMissing
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: a has fewer GPUs than it had within the last day}
      - eval_time: 35m
        alertname: PcieErrorsGrowing
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: link errors are growing on a}
      - eval_time: 35m
        alertname: GputopoStale
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: gputopo has not run on a for half an hour}
