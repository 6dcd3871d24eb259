rule_files:
  - alerts.yml

scrape_configs:
  - job_name: waypost
    scrape_interval: 15s
    static_configs:
      - targets: ["node-1:8081", "node-2:8081"]
