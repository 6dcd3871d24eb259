# Alerts for Waypost. After a change, run `promtool test rules alerts.test.yml`.
groups:
  - name: waypost
    rules:
      - alert: WaypostDown
        expr: up{job="waypost"} == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "Prometheus cannot reach the node." }

      - alert: WaypostErrors
        expr: |
          sum by (job, instance) (rate(waypost_requests_total{outcome="error"}[5m]))
            / sum by (job, instance) (rate(waypost_requests_total[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "More than 1% of requests fail. Look at the site and the store." }

      - alert: WaypostUpstreamDown
        expr: waypost_upstream_up == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "An upstream of the site does not answer." }

      - alert: WaypostFeedStalled
        expr: waypost_feed_lag_seconds > 5
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "The node cannot read the store, and serves only the links that it has cached." }

      - alert: WaypostClicksDropped
        expr: increase(waypost_clicks_dropped_total[15m]) > 0
        labels: { severity: critical }
        annotations: { summary: "A buffer was full, and clicks are missing from reports." }

      - alert: WaypostSlowRedirects
        expr: histogram_quantile(0.99, rate(waypost_redirect_duration_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Over 1% of redirects take more than 100 ms. Look at the hit rates and the store." }

      - alert: WaypostClicksNotSaved
        expr: waypost_clicks_unsaved > 0 and rate(waypost_clicks_saved_total[2m]) == 0
        for: 3m
        labels: { severity: warning }
        annotations: { summary: "The store takes no clicks. They wait in memory, and a restart would lose them." }

      - alert: WaypostStorePoolFull
        expr: waypost_store_connections_in_use >= waypost_store_connections_max
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Every connection for writes and reports is busy." }

      - alert: WaypostRedisDown
        expr: waypost_redis_up == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Redis does not answer, so lookups go to the store." }

      - alert: WaypostFilterOverBudget
        expr: waypost_filter_over_budget == 1
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "More of the site's pages cost a lookup. Raise cache.filter_mb." }

      - alert: WaypostWebhookFailing
        expr: |
          sum by (job, webhook) (increase(waypost_webhook_deliveries_total{result="error"}[10m])) > 0
            and sum by (job, webhook) (increase(waypost_webhook_deliveries_total{result="ok"}[10m])) == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "A webhook takes no deliveries. Changes wait for it in the history." }

      - alert: WaypostClickStreamDropping
        expr: rate(waypost_click_stream_dropped_total[5m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Redis does not take clicks for the stream. Reports still count them." }

      - alert: WaypostCertificateExpiring
        expr: waypost_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "A certificate expires within a week." }

      - alert: WaypostFilesRunningOut
        expr: process_open_fds{job="waypost"} / process_max_fds > 0.9
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "The node is near its limit on open files." }
