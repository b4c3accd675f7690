# A service is a namespace and a job. It has one target, or one for each pod. Under Ray its one
# target repeats the cluster's state for each gateway, so that is reduced by `instance` first.
groups:
  - name: lookaway.availability
    rules:
      - alert: LookawayDown
        expr: max by (namespace, job) (up{job=~".*lookaway.*"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No target of {{ $labels.job }} can be scraped.
          description: See whether the service runs, and whether Prometheus has one of its keys.

      - alert: LookawayMissing
        expr: |
          (
            group by (namespace, job) (last_over_time(up{job=~".*lookaway.*"}[6h]))
            unless group by (namespace, job) (up{job=~".*lookaway.*"})
          )
          or on () absent(up{job=~".*lookaway.*"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: A Lookaway service has no target to scrape.
          description: Its pods are gone, or no scrape job has "lookaway" in its name.

      - alert: LookawayTargetDown
        expr: 0 < avg by (namespace, job) (up{job=~".*lookaway.*"}) < 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Only {{ $value | humanizePercentage }} of the targets can be scraped.
          description: The others carry the load. See the events and logs of those that are down.

      - alert: LookawayNoEngine
        expr: max by (namespace, job) (lookaway_engine_up) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No engine of {{ $labels.job }} can answer, so requests get a 503.
          description: Unless weights are still downloading, the engine's log says why.

      - alert: LookawayEngineDown
        expr: 0 < avg by (namespace, job) (max by (namespace, job, instance) (lookaway_engine_up)) < 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Only {{ $value | humanizePercentage }} of the targets have an engine.
          description: The others carry the load. The engine's log says why it does not start.

      - alert: LookawayEnginesRestarting
        expr: |
          sum by (namespace, job) (
            max by (namespace, job, instance) (round(increase(lookaway_engine_restarts_total[30m])))
          ) >= 2
        labels: {severity: warning}
        annotations:
          summary: Engines died or stalled {{ $value }} times in 30 minutes.
          description: See the engine's log, and whether the machine ran out of memory.

      - alert: LookawayErrors
        expr: |
          sum by (namespace, job) (rate(lookaway_requests_total{status=~"5.."}[5m]))
          / sum by (namespace, job) (rate(lookaway_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail with a 5xx."
          description: A 503 means that no engine could answer. For a 500, see the service's log.

  - name: lookaway.capacity
    rules:
      - alert: LookawayRefusing
        expr: |
          sum by (namespace, job) (rate(lookaway_requests_total{status="429"}[5m]))
          / sum by (namespace, job) (rate(lookaway_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests are refused with a 429."
          description: Add replicas. If KV load is low, raise --max-requests or the memory.

      # A batch keeps the engines full and its own items waiting, by design, and both of the next
      # two measures count its items. So they are silent while one runs.
      - alert: LookawaySlowFirstToken
        expr: |
          histogram_quantile(
            0.9,
            sum by (namespace, job, le) (
              rate(lookaway_time_to_first_token_seconds_bucket{lane="chat"}[5m])
            )
          ) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A tenth of requests wait over {{ $value | humanizeDuration }} for a token.
          description: If KV load is above 1, add replicas. Otherwise prefill is the cost.

      - alert: LookawayKVSaturated
        expr: |
          avg by (namespace, job) (lookaway_kv_load) > 1
          unless sum by (namespace, job) (lookaway_batch_running_items) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Requests want {{ $value | humanizePercentage }} of the KV pools.
          description: Add replicas, or host memory if the copies of images have used theirs up.

      # `auto` keeps images while the engine has room, so this is silent under a light load.
      - alert: LookawaySavingsGone
        expr: |
          sum by (namespace, job) (rate(lookaway_kv_reads_avoided_total[1h]))
          / sum by (namespace, job) (rate(lookaway_kv_reads_total[1h])) < 0.01
          and
          sum by (namespace, job) (rate(lookaway_kv_reads_avoided_total[1d]))
          / sum by (namespace, job) (rate(lookaway_kv_reads_total[1d])) > 0.1
          and
          avg by (namespace, job) (avg_over_time(lookaway_kv_load[1h])) > 0.8
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Withdrawal saved KV reads in the last day, and has stopped under load.
          description: See whether rejections rose, or the policy, model or image size changed.

  - name: lookaway.batches
    rules:
      - alert: LookawayRedisDown
        expr: min by (namespace, job) (lookaway_store_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A gateway of {{ $labels.job }} cannot reach Redis.
          description: Its files and batches get a 503, and chat goes on. See Redis and its disk.

      - alert: LookawayBatchItemsFailing
        expr: |
          sum by (namespace, job) (rate(lookaway_batch_items_total{outcome="failed"}[10m]))
          / sum by (namespace, job) (
            rate(lookaway_batch_items_total{outcome=~"completed|failed"}[10m])
          ) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of batch items fail."
          description: The batches' error files give each item's cause.
