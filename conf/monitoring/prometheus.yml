# Scrapes Waypost and evaluates its alerts. Use it as it is, or copy both parts into your own file.
rule_files:
  - alerts.yml

scrape_configs:
  # The alerts and the dashboard expect this name.
  - job_name: waypost
    scrape_interval: 15s
    static_configs:
      # Each node's admin.listen. /metrics needs no key.
      - targets: ["127.0.0.1:8081"]
