groups:
  - name: evofarm
    rules:
      # A job counts as running only while it makes progress, so a long one raises no alert.
      - alert: EvofarmQueueStalled
        expr: >
          evofarm_run_queued_jobs > 0
          and evofarm_run_running_jobs == 0
          and increase(evofarm_run_finished_jobs_total[5m]) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Run {{ $labels.run }} has queued jobs, and no worker takes them."
          remedy: "Run evo-coord workers and evo-coord doctor."
      - alert: EvofarmOnlyRetrying
        expr: >
          sum without (cause) (increase(evofarm_run_retries_total[30m])) > 5
          and increase(evofarm_run_finished_jobs_total[30m]) == 0
          and evofarm_run_queued_jobs + evofarm_run_running_jobs > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Run {{ $labels.run }} keeps retrying and finishes nothing."
          remedy: "The coordinator's log gives each cause. Look for a full GPU first."
      - alert: EvofarmBrokerDown
        expr: evofarm_run_broker_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Run {{ $labels.run }} cannot reach Redis, or Redis refuses its writes."
          remedy: "The coordinator's log gives the cause. Run evo-coord doctor."
      - alert: EvofarmWorkerDown
        expr: up{job="evo-worker"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Worker {{ $labels.instance }} does not answer."
          remedy: "See systemctl status 'evo-worker@*' on its machine."
      - alert: EvofarmWorkerRemoved
        expr: evofarm_worker_removed == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Worker {{ $labels.instance }} cannot train and took itself out."
          remedy: "evo-coord workers gives the cause."
      - alert: EvofarmWorkerEager
        expr: evofarm_worker_eager_fallback == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Worker {{ $labels.instance }} trains without CUDA graphs, and more slowly."
          remedy: "Its log gives the cause. A restart checks again."
      - alert: EvofarmWorkerSingleSlot
        expr: evofarm_worker_single_slot_fallback == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Worker {{ $labels.instance }} trains one job at a time, and more slowly."
          remedy: "Jobs side by side changed each other's results. A restart checks again."
