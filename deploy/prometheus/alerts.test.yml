# promtool test rules alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: a healthy service raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="indexer-server"}', values: 1x20}
      - {series: indexer_store_up, values: 1x5 0 1x14}
      - {series: indexer_store_durable, values: 1x20}
      - {series: indexer_store_memory_ratio, values: 0.5x20}
      - {series: 'indexer_index_rejects{index="news"}', values: 3x20}
      - {series: 'indexer_consumer_waiting{index="news"}', values: 0x20}
      - {series: 'indexer_consumer_lag_seconds{index="news"}', values: 2x20}
      - {series: 'indexer_consumer_events_total{index="news", outcome="rejected"}', values: 3x20}
      - {series: 'indexer_http_request_seconds_count{route="search", status="200"}', values: 0+100x20}
      - {series: 'indexer_http_request_seconds_count{route="search", status="404"}', values: 0+100x20}
      - {series: 'indexer_http_request_seconds_bucket{route="search", le="0.001"}', values: 0+100x20}
      - {series: 'indexer_http_request_seconds_bucket{route="search", le="+Inf"}', values: 0+100x20}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[20m])', eval_time: 20m, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="indexer-server"}', values: 0x20}
      - {series: indexer_store_up, values: 0x20}
      - {series: indexer_store_durable, values: 0x20}
      - {series: indexer_store_memory_ratio, values: 0.9x20}
      - {series: 'indexer_index_rejects{index="news"}', values: 9000x20}
      - {series: 'indexer_consumer_rejects{index="news"}', values: 9000x20}
      - {series: 'indexer_consumer_waiting{index="news"}', values: 1x20}
      - {series: 'indexer_consumer_lag_seconds{index="news"}', values: 90x20}
      - {series: 'indexer_consumer_events_total{index="news", outcome="rejected"}', values: 0+1x20}
      - {series: 'indexer_http_request_seconds_count{route="search", status="200"}', values: 0+100x20}
      - {series: 'indexer_http_request_seconds_count{route="search", status="429"}', values: 0+10x20}
      - {series: 'indexer_http_request_seconds_bucket{route="search", le="0.25"}', values: 0+50x20}
      - {series: 'indexer_http_request_seconds_bucket{route="search", le="1"}', values: 0+100x20}
      - {series: 'indexer_http_request_seconds_bucket{route="search", le="+Inf"}', values: 0+100x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="IndexerDown"}', value: 1}
          - {labels: '{alertname="IndexerStoreDown"}', value: 1}
          - {labels: '{alertname="IndexerConsumerWaiting"}', value: 1}
          - {labels: '{alertname="IndexerLagging"}', value: 1}
          - {labels: '{alertname="IndexerRejecting"}', value: 1}
          - {labels: '{alertname="IndexerRejectsNearlyFull"}', value: 1}
          - {labels: '{alertname="IndexerStoreNearlyFull"}', value: 1}
          - {labels: '{alertname="IndexerStoreNotDurable"}', value: 1}
          - {labels: '{alertname="IndexerRequestsFailing"}', value: 1}
          - {labels: '{alertname="IndexerSearchesSlow"}', value: 1}

  - name: a consumer that has vanished is noticed
    interval: 1m
    input_series:
      - {series: 'indexer_consumer_waiting{index="news"}', values: 0x5 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="IndexerNoConsumer"}', value: 1}
