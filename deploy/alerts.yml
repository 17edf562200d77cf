groups:
  - name: gputopo
    rules:
      - alert: GpuTransferError
        expr: gputopo_finding{severity="error", accepted="false"} == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.rule }} on {{ $labels.instance }}"
      - alert: GpuTransferWarning
        expr: gputopo_finding{severity="warning", accepted="false"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.rule }} on {{ $labels.instance }}"
      - alert: GpuMissing
        expr: gputopo_gpus < max_over_time(gputopo_gpus[1d])
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has fewer GPUs than it had within the last day"
      # Thirty a minute is what a Gen5 x16 link is allowed.
      - alert: PcieErrorsGrowing
        expr: rate(gputopo_link_aer_errors_total[30m]) * 60 > 30 or rate(gputopo_gpu_replays_total[30m]) * 60 > 30
        labels: {severity: warning}
        annotations:
          summary: "link errors are growing on {{ $labels.instance }}"
      - alert: GputopoStale
        expr: time() - gputopo_last_run_timestamp_seconds > 1800
        labels: {severity: warning}
        annotations:
          summary: "gputopo has not run on {{ $labels.instance }} for half an hour"
