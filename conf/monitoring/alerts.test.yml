# In each test the node "ill" must raise the alert, and the node "well" must not.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - series: 'up{job="waypost", instance="ill"}'
        values: 0x30
      - series: 'up{job="waypost", instance="well"}'
        values: 1x30
    alert_rule_test:
      - alertname: WaypostDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: waypost, instance: ill, severity: critical }
            exp_annotations: { summary: "Prometheus cannot reach the node." }

  - interval: 1m
    input_series:
      - series: 'waypost_requests_total{job="waypost", instance="ill", outcome="error"}'
        values: 0+20x30
      - series: 'waypost_requests_total{job="waypost", instance="ill", outcome="redirect"}'
        values: 0+1000x30
      - series: 'waypost_requests_total{job="waypost", instance="well", outcome="error"}'
        values: 0+5x30
      - series: 'waypost_requests_total{job="waypost", instance="well", outcome="redirect"}'
        values: 0+1000x30
    alert_rule_test:
      - alertname: WaypostErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: waypost, instance: ill, severity: critical }
            exp_annotations: { summary: "More than 1% of requests fail. Look at the site and the store." }

  - interval: 1m
    input_series:
      - series: 'waypost_upstream_up{job="waypost", instance="ill", site="default", upstream="app"}'
        values: 0x30
      - series: 'waypost_upstream_up{job="waypost", instance="well", site="default", upstream="app"}'
        values: 1x30
    alert_rule_test:
      - alertname: WaypostUpstreamDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: waypost, instance: ill, severity: critical, site: default, upstream: app }
            exp_annotations: { summary: "An upstream of the site does not answer." }

  - interval: 1m
    input_series:
      - series: 'waypost_feed_lag_seconds{job="waypost", instance="ill"}'
        values: 0+60x30
      - series: 'waypost_feed_lag_seconds{job="waypost", instance="well"}'
        values: 0.1x30
    alert_rule_test:
      - alertname: WaypostFeedStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: waypost, instance: ill, severity: critical }
            exp_annotations: { summary: "The node cannot read the store, and serves only the links that it has cached." }

  - interval: 1m
    input_series:
      - series: 'waypost_clicks_dropped_total{job="waypost", instance="ill"}'
        values: 0x15 7x15
      - series: 'waypost_clicks_dropped_total{job="waypost", instance="well"}'
        values: 7x30
    alert_rule_test:
      - alertname: WaypostClicksDropped
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: waypost, instance: ill, severity: critical }
            exp_annotations: { summary: "A buffer was full, and clicks are missing from reports." }

  - interval: 1m
    input_series:
      - series: 'waypost_redirect_duration_seconds_bucket{job="waypost", instance="ill", le="0.1"}'
        values: 0+95x30
      - series: 'waypost_redirect_duration_seconds_bucket{job="waypost", instance="ill", le="0.5"}'
        values: 0+100x30
      - series: 'waypost_redirect_duration_seconds_bucket{job="waypost", instance="ill", le="+Inf"}'
        values: 0+100x30
      - series: 'waypost_redirect_duration_seconds_bucket{job="waypost", instance="well", le="0.1"}'
        values: 0+100x30
      - series: 'waypost_redirect_duration_seconds_bucket{job="waypost", instance="well", le="0.5"}'
        values: 0+100x30
      - series: 'waypost_redirect_duration_seconds_bucket{job="waypost", instance="well", le="+Inf"}'
        values: 0+100x30
    alert_rule_test:
      - alertname: WaypostSlowRedirects
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: waypost, instance: ill, severity: warning }
            exp_annotations: { summary: "Over 1% of redirects take more than 100 ms. Look at the hit rates and the store." }

  - interval: 1m
    input_series:
      - series: 'waypost_clicks_unsaved{job="waypost", instance="ill"}'
        values: 0+50x30
      - series: 'waypost_clicks_saved_total{job="waypost", instance="ill"}'
        values: 900x30
      - series: 'waypost_clicks_unsaved{job="waypost", instance="well"}'
        values: 50x30
      - series: 'waypost_clicks_saved_total{job="waypost", instance="well"}'
        values: 0+900x30
    alert_rule_test:
      - alertname: WaypostClicksNotSaved
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: waypost, instance: ill, severity: warning }
            exp_annotations: { summary: "The store takes no clicks. They wait in memory, and a restart would lose them." }

  - interval: 1m
    input_series:
      - series: 'waypost_store_connections_in_use{job="waypost", instance="ill"}'
        values: 6x30
      - series: 'waypost_store_connections_max{job="waypost", instance="ill"}'
        values: 6x30
      - series: 'waypost_store_connections_in_use{job="waypost", instance="well"}'
        values: 5x30
      - series: 'waypost_store_connections_max{job="waypost", instance="well"}'
        values: 6x30
    alert_rule_test:
      - alertname: WaypostStorePoolFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: waypost, instance: ill, severity: warning }
            exp_annotations: { summary: "Every connection for writes and reports is busy." }

  - interval: 1m
    input_series:
      - series: 'waypost_redis_up{job="waypost", instance="ill"}'
        values: 0x30
      - series: 'waypost_redis_up{job="waypost", instance="well"}'
        values: 1x30
    alert_rule_test:
      - alertname: WaypostRedisDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: waypost, instance: ill, severity: warning }
            exp_annotations: { summary: "Redis does not answer, so lookups go to the store." }

  - interval: 1m
    input_series:
      - series: 'waypost_filter_over_budget{job="waypost", instance="ill"}'
        values: 1x30
      - series: 'waypost_filter_over_budget{job="waypost", instance="well"}'
        values: 0x30
    alert_rule_test:
      - alertname: WaypostFilterOverBudget
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: waypost, instance: ill, severity: warning }
            exp_annotations: { summary: "More of the site's pages cost a lookup. Raise cache.filter_mb." }

  - interval: 1m
    input_series:
      - series: 'waypost_webhook_deliveries_total{job="waypost", instance="ill", webhook="0", result="error"}'
        values: 0+1x30
      - series: 'waypost_webhook_deliveries_total{job="waypost", instance="ill", webhook="0", result="ok"}'
        values: 9x30
      - series: 'waypost_webhook_deliveries_total{job="waypost", instance="well", webhook="1", result="error"}'
        values: 0+1x30
      - series: 'waypost_webhook_deliveries_total{job="waypost", instance="well", webhook="1", result="ok"}'
        values: 0+1x30
    alert_rule_test:
      - alertname: WaypostWebhookFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: waypost, severity: warning, webhook: "0" }
            exp_annotations: { summary: "A webhook takes no deliveries. Changes wait for it in the history." }

  - interval: 1m
    input_series:
      - series: 'waypost_click_stream_dropped_total{job="waypost", instance="ill"}'
        values: 0+5x30
      - series: 'waypost_click_stream_dropped_total{job="waypost", instance="well"}'
        values: 5x30
    alert_rule_test:
      - alertname: WaypostClickStreamDropping
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: waypost, instance: ill, severity: warning }
            exp_annotations: { summary: "Redis does not take clicks for the stream. Reports still count them." }

  - interval: 1m
    input_series:
      - series: 'waypost_certificate_expiry_timestamp_seconds{job="waypost", instance="ill", listener="tls"}'
        values: 500000x30
      - series: 'waypost_certificate_expiry_timestamp_seconds{job="waypost", instance="well", listener="tls"}'
        values: 700000x30
    alert_rule_test:
      - alertname: WaypostCertificateExpiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: waypost, instance: ill, severity: warning, listener: tls }
            exp_annotations: { summary: "A certificate expires within a week." }

  - interval: 1m
    input_series:
      - series: 'process_open_fds{job="waypost", instance="ill"}'
        values: 950x30
      - series: 'process_max_fds{job="waypost", instance="ill"}'
        values: 1000x30
      - series: 'process_open_fds{job="waypost", instance="well"}'
        values: 800x30
      - series: 'process_max_fds{job="waypost", instance="well"}'
        values: 1000x30
    alert_rule_test:
      - alertname: WaypostFilesRunningOut
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: waypost, instance: ill, severity: warning }
            exp_annotations: { summary: "The node is near its limit on open files." }
