groups:
  - name: indexer
    rules:
      - alert: IndexerDown
        expr: up{job=~"indexer.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} does not answer. Its log says why it stopped."

      - alert: IndexerNoConsumer
        expr: absent(indexer_consumer_waiting)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No consumer is running, so new records are not indexed.

      - alert: IndexerStoreDown
        expr: indexer_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The server cannot reach Redis, and answers 503.

      - alert: IndexerConsumerWaiting
        expr: indexer_consumer_waiting == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The consumer of {{ $labels.index }} is waiting for Kafka, Redis or free memory."

      - alert: IndexerLagging
        expr: max by (index) (indexer_consumer_lag_seconds) > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.index }} is over a minute behind Kafka. Add consumers or partitions."

      - alert: IndexerRejecting
        expr: sum by (index) (increase(indexer_consumer_events_total{outcome="rejected"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.index }} rejected records. See `indexer rejects list`."

      - alert: IndexerRejectsNearlyFull
        expr: max by (index) (indexer_index_rejects or indexer_consumer_rejects) > 8000
        labels: {severity: critical}
        annotations:
          summary: "The consumer of {{ $labels.index }} stops at 10,000 rejects. Retry or clear them."

      - alert: IndexerStoreNearlyFull
        expr: indexer_store_memory_ratio > 0.85
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Redis is near its maxmemory, where writes stop.

      - alert: IndexerStoreNotDurable
        expr: indexer_store_durable == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Redis would lose data in a restart. See `indexer status`.

      - alert: IndexerRequestsFailing
        expr: >
          sum(rate(indexer_http_request_seconds_count{status=~"5..|429", route!="readyz"}[5m]))
          / sum(rate(indexer_http_request_seconds_count[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of requests fail or are refused as overload.

      - alert: IndexerSearchesSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(indexer_http_request_seconds_bucket{route="search"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The slowest 1% of searches take over 250 ms.
