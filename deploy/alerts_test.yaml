# promtool test rules deploy/alerts_test.yaml
#
# Each test lists all that fires, before and after the alert's wait. The namespace `bad` has the
# fault, and the others come close to it. A series has one value a minute.
rule_files: [helm/lookaway/files/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: LookawayDown
    interval: 1m
    input_series:
      - series: up{namespace="bad", job="lookaway", instance="a"}
        values: 0x5
      - series: up{namespace="bad", job="lookaway", instance="b"}
        values: 0x5
      - series: up{namespace="one-of-two", job="lookaway", instance="a"}
        values: 0x5
      - series: up{namespace="one-of-two", job="lookaway", instance="b"}
        values: 1x5
      - series: up{namespace="not-ours", job="redis"}
        values: 0x5
    promql_expr_test:
      - expr: &firing ALERTS{alertstate="firing"}
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - labels: ALERTS{alertname="LookawayDown", alertstate="firing", severity="critical", namespace="bad", job="lookaway"}
            value: 1

  - name: LookawayMissing
    interval: 1m
    input_series:
      - series: up{namespace="bad", job="lookaway"}
        values: 1 1 stale
      - series: up{namespace="new-pod", job="lookaway", instance="a"}
        values: 1 1 stale
      - series: up{namespace="new-pod", job="lookaway", instance="b"}
        values: _x5 1x15
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples: []
      - expr: *firing
        eval_time: 13m
        exp_samples:
          - labels: ALERTS{alertname="LookawayMissing", alertstate="firing", severity="critical", namespace="bad", job="lookaway"}
            value: 1

  - name: LookawayMissing, if never scraped
    interval: 1m
    input_series:
      - series: up{namespace="not-ours", job="redis"}
        values: 1x15
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - labels: ALERTS{alertname="LookawayMissing", alertstate="firing", severity="critical"}
            value: 1

  - name: LookawayTargetDown
    interval: 1m
    input_series:
      - series: up{namespace="bad", job="lookaway", instance="a"}
        values: 0x20
      - series: up{namespace="bad", job="lookaway", instance="b"}
        values: 1x20
      - series: up{namespace="restarted", job="lookaway", instance="a"}
        values: 0x5 1x15
      - series: up{namespace="restarted", job="lookaway", instance="b"}
        values: 1x20
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - labels: ALERTS{alertname="LookawayTargetDown", alertstate="firing", severity="warning", namespace="bad", job="lookaway"}
            value: 1

  - name: LookawayNoEngine
    interval: 1m
    input_series:
      - &scraped {series: 'up{job="lookaway"}', values: 1x300}
      - series: lookaway_engine_up{namespace="bad", job="lookaway", gateway="a"}
        values: 0x15
      - series: lookaway_engine_up{namespace="bad", job="lookaway", gateway="b"}
        values: 0x15
      - series: lookaway_engine_up{namespace="one-of-two", job="lookaway", instance="a"}
        values: 0x15
      - series: lookaway_engine_up{namespace="one-of-two", job="lookaway", instance="b"}
        values: 1x15
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - labels: ALERTS{alertname="LookawayNoEngine", alertstate="firing", severity="critical", namespace="bad", job="lookaway"}
            value: 1

  - name: LookawayEngineDown
    interval: 1m
    input_series:
      - *scraped
      - series: lookaway_engine_up{namespace="bad", job="lookaway", instance="a"}
        values: 0x20
      - series: lookaway_engine_up{namespace="bad", job="lookaway", instance="b"}
        values: 1x20
      - series: lookaway_engine_up{namespace="ray", job="lookaway", gateway="a"}
        values: 0x20
      - series: lookaway_engine_up{namespace="ray", job="lookaway", gateway="b"}
        values: 1x20
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - labels: ALERTS{alertname="LookawayEngineDown", alertstate="firing", severity="warning", namespace="bad", job="lookaway"}
            value: 1

  - name: LookawayEnginesRestarting
    interval: 1m
    input_series:
      - *scraped
      - series: lookaway_engine_restarts_total{namespace="bad", job="lookaway", instance="a"}
        values: 0x5 1x15
      - series: lookaway_engine_restarts_total{namespace="bad", job="lookaway", instance="b"}
        values: 0x10 1x10
      - series: lookaway_engine_restarts_total{namespace="ray-once", job="lookaway", gateway="a"}
        values: 0x5 1x15
      - series: lookaway_engine_restarts_total{namespace="ray-once", job="lookaway", gateway="b"}
        values: 0x5 1x15
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - labels: ALERTS{alertname="LookawayEnginesRestarting", alertstate="firing", severity="warning", namespace="bad", job="lookaway"}
            value: 1

  - name: LookawayErrors
    interval: 1m
    input_series:
      - *scraped
      - series: lookaway_requests_total{namespace="bad", job="lookaway", status="200"}
        values: 0+94x15
      - series: lookaway_requests_total{namespace="bad", job="lookaway", status="500"}
        values: 0+3x15
      - series: lookaway_requests_total{namespace="bad", job="lookaway", status="503"}
        values: 0+3x15
      - series: lookaway_requests_total{namespace="few", job="lookaway", status="200"}
        values: 0+56x15
      - series: lookaway_requests_total{namespace="few", job="lookaway", status="499"}
        values: 0+40x15
      - series: lookaway_requests_total{namespace="few", job="lookaway", status="503"}
        values: 0+4x15
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - labels: ALERTS{alertname="LookawayErrors", alertstate="firing", severity="critical", namespace="bad", job="lookaway"}
            value: 1

  - name: LookawayRefusing
    interval: 1m
    input_series:
      - *scraped
      - series: lookaway_requests_total{namespace="bad", job="lookaway", status="200"}
        values: 0+94x15
      - series: lookaway_requests_total{namespace="bad", job="lookaway", status="429"}
        values: 0+6x15
      - series: lookaway_requests_total{namespace="few", job="lookaway", status="200"}
        values: 0+56x15
      - series: lookaway_requests_total{namespace="few", job="lookaway", status="400"}
        values: 0+40x15
      - series: lookaway_requests_total{namespace="few", job="lookaway", status="429"}
        values: 0+4x15
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - labels: ALERTS{alertname="LookawayRefusing", alertstate="firing", severity="warning", namespace="bad", job="lookaway"}
            value: 1

  - name: LookawaySlowFirstToken
    interval: 1m
    input_series:
      - *scraped
      - series: lookaway_time_to_first_token_seconds_bucket{namespace="bad", job="lookaway", lane="chat", le="10.0"}
        values: 0+85x15
      - series: lookaway_time_to_first_token_seconds_bucket{namespace="bad", job="lookaway", lane="chat", le="25.0"}
        values: 0+100x15
      - series: lookaway_time_to_first_token_seconds_bucket{namespace="bad", job="lookaway", lane="chat", le="+Inf"}
        values: 0+100x15
      - series: lookaway_time_to_first_token_seconds_bucket{namespace="few", job="lookaway", lane="chat", le="10.0"}
        values: 0+95x15
      - series: lookaway_time_to_first_token_seconds_bucket{namespace="few", job="lookaway", lane="chat", le="25.0"}
        values: 0+100x15
      - series: lookaway_time_to_first_token_seconds_bucket{namespace="few", job="lookaway", lane="chat", le="+Inf"}
        values: 0+100x15
      - series: lookaway_time_to_first_token_seconds_bucket{namespace="batch", job="lookaway", lane="batch", le="10.0"}
        values: 0+85x15
      - series: lookaway_time_to_first_token_seconds_bucket{namespace="batch", job="lookaway", lane="batch", le="25.0"}
        values: 0+100x15
      - series: lookaway_time_to_first_token_seconds_bucket{namespace="batch", job="lookaway", lane="batch", le="+Inf"}
        values: 0+100x15
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - labels: ALERTS{alertname="LookawaySlowFirstToken", alertstate="firing", severity="warning", namespace="bad", job="lookaway"}
            value: 1

  - name: LookawayKVSaturated
    interval: 1m
    input_series:
      - *scraped
      - series: lookaway_kv_load{namespace="bad", job="lookaway", replica="a"}
        values: 1.4x20
      - series: lookaway_kv_load{namespace="bad", job="lookaway", replica="b"}
        values: 0.9x20
      - series: lookaway_batch_running_items{namespace="bad", job="lookaway"}
        values: 0x20
      - series: lookaway_kv_load{namespace="room", job="lookaway", replica="a"}
        values: 1.2x20
      - series: lookaway_kv_load{namespace="room", job="lookaway", replica="b"}
        values: 0.6x20
      - series: lookaway_kv_load{namespace="batch", job="lookaway"}
        values: 1.4x20
      - series: lookaway_batch_running_items{namespace="batch", job="lookaway"}
        values: 8x20
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - labels: ALERTS{alertname="LookawayKVSaturated", alertstate="firing", severity="warning", namespace="bad", job="lookaway"}
            value: 1

  - name: LookawaySavingsGone
    interval: 1m
    input_series:
      - *scraped
      - series: lookaway_kv_reads_total{namespace="bad", job="lookaway"}
        values: 0+100x180
      - series: lookaway_kv_reads_avoided_total{namespace="bad", job="lookaway"}
        values: 0+100x60 6000x120
      - series: lookaway_kv_reads_total{namespace="never-saved", job="lookaway"}
        values: 0+100x180
      - series: lookaway_kv_reads_avoided_total{namespace="never-saved", job="lookaway"}
        values: 0x180
      - series: lookaway_kv_reads_total{namespace="idle", job="lookaway"}
        values: 0+100x60 6000x120
      - series: lookaway_kv_reads_avoided_total{namespace="idle", job="lookaway"}
        values: 0+100x60 6000x120
      - series: lookaway_kv_reads_total{namespace="saving", job="lookaway"}
        values: 0+100x180
      - series: lookaway_kv_reads_avoided_total{namespace="saving", job="lookaway"}
        values: 0+20x180
      - series: lookaway_kv_reads_total{namespace="light-load", job="lookaway"}
        values: 0+100x180
      - series: lookaway_kv_reads_avoided_total{namespace="light-load", job="lookaway"}
        values: 0+100x60 6000x120
      - series: lookaway_kv_load{namespace="light-load", job="lookaway"}
        values: 0.9x60 0.1x120
      - series: lookaway_kv_load{namespace="bad", job="lookaway"}
        values: 0.9x180
      - series: lookaway_kv_load{namespace="never-saved", job="lookaway"}
        values: 0.9x180
      - series: lookaway_kv_load{namespace="idle", job="lookaway"}
        values: 0.9x180
      - series: lookaway_kv_load{namespace="saving", job="lookaway"}
        values: 0.9x180
    promql_expr_test:
      - expr: *firing
        eval_time: 140m
        exp_samples: []
      - expr: *firing
        eval_time: 160m
        exp_samples:
          - labels: ALERTS{alertname="LookawaySavingsGone", alertstate="firing", severity="info", namespace="bad", job="lookaway"}
            value: 1

  - name: LookawayRedisDown
    interval: 1m
    input_series:
      - *scraped
      - series: lookaway_store_up{namespace="bad", job="lookaway", instance="a"}
        values: 0x10
      - series: lookaway_store_up{namespace="bad", job="lookaway", instance="b"}
        values: 1x10
      - series: lookaway_store_up{namespace="restarted", job="lookaway"}
        values: 0x2 1x8
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - labels: ALERTS{alertname="LookawayRedisDown", alertstate="firing", severity="warning", namespace="bad", job="lookaway"}
            value: 1

  - name: LookawayBatchItemsFailing
    interval: 1m
    input_series:
      - *scraped
      - series: lookaway_batch_items_total{namespace="bad", job="lookaway", outcome="completed"}
        values: 0+88x20
      - series: lookaway_batch_items_total{namespace="bad", job="lookaway", outcome="failed"}
        values: 0+12x20
      - series: lookaway_batch_items_total{namespace="bad", job="lookaway", outcome="put_back"}
        values: 0+100x20
      - series: lookaway_batch_items_total{namespace="few", job="lookaway", outcome="completed"}
        values: 0+92x20
      - series: lookaway_batch_items_total{namespace="few", job="lookaway", outcome="failed"}
        values: 0+8x20
      - series: lookaway_batch_items_total{namespace="few", job="lookaway", outcome="retried"}
        values: 0+50x20
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 17m
        exp_samples:
          - labels: ALERTS{alertname="LookawayBatchItemsFailing", alertstate="firing", severity="warning", namespace="bad", job="lookaway"}
            value: 1
