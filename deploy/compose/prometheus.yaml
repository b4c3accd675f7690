global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: lookaway
    authorization:
      credentials_file: /run/secrets/metrics-key
    static_configs:
      - targets: ["lookaway:8000"]
