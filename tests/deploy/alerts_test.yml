rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: queued work without progress, a dead Redis, and workers that are dead or impaired
    interval: 1m
    input_series:
      - {series: 'evofarm_run_queued_jobs{run="a"}', values: 9x60}
      - {series: 'evofarm_run_running_jobs{run="a"}', values: 0x60}
      - {series: 'evofarm_run_finished_jobs_total{run="a"}', values: 4x60}
      - {series: 'evofarm_run_retries_total{run="a",cause="memory"}', values: 0+1x60}
      - {series: 'up{job="evo-worker",instance="w1"}', values: 1 0x60}
      - {series: 'evofarm_worker_removed{instance="w2"}', values: 0 1x60}
      - {series: 'evofarm_worker_eager_fallback{instance="w3"}', values: 0 1x60}
      - {series: 'evofarm_worker_single_slot_fallback{instance="w3"}', values: 0 1x60}
      - {series: 'evofarm_run_broker_up{run="a"}', values: 1 0x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="EvofarmQueueStalled"}', value: 1}
          - {labels: '{alertname="EvofarmOnlyRetrying"}', value: 1}
          - {labels: '{alertname="EvofarmWorkerDown"}', value: 1}
          - {labels: '{alertname="EvofarmWorkerRemoved"}', value: 1}
          - {labels: '{alertname="EvofarmWorkerEager"}', value: 1}
          - {labels: '{alertname="EvofarmWorkerSingleSlot"}', value: 1}
          - {labels: '{alertname="EvofarmBrokerDown"}', value: 1}

  - name: an idle farm, a finished run, one very long job, and quick jobs between scrapes
    interval: 1m
    input_series:
      - {series: 'up{job="evo-worker",instance="w1"}', values: 1x60}
      - {series: 'evofarm_worker_removed{instance="w1"}', values: 0x60}
      - {series: 'up{job="evo-coord",instance="c"}', values: 1 1 0x58}
      - {series: 'evofarm_run_queued_jobs{run="finished"}', values: 5 5 stale}
      - {series: 'evofarm_run_running_jobs{run="finished"}', values: 0 0 stale}
      - {series: 'evofarm_run_finished_jobs_total{run="finished"}', values: 7 7 stale}
      - {series: 'evofarm_run_retries_total{run="finished",cause="lost"}', values: 0 9 stale}
      - {series: 'evofarm_run_broker_up{run="long"}', values: 1 1 0 1x57}
      - {series: 'evofarm_run_queued_jobs{run="long"}', values: 9x60}
      - {series: 'evofarm_run_running_jobs{run="long"}', values: 1x60}
      - {series: 'evofarm_run_finished_jobs_total{run="long"}', values: 0x60}
      - {series: 'evofarm_run_queued_jobs{run="quick"}', values: 9x60}
      - {series: 'evofarm_run_running_jobs{run="quick"}', values: 0x60}
      - {series: 'evofarm_run_finished_jobs_total{run="quick"}', values: 0+50x60}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[1h])
        eval_time: 1h
        exp_samples: []
