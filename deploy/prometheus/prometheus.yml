global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml, alerts.yml]

# The rules take one `job` to be one streamregret job, with all of its workers and its follower, or
# its trainer and all of its replicas. A service's name resolves to all of its containers.
scrape_configs:
  - job_name: monitor
    dns_sd_configs:
      - {names: [monitor, monitor-follower], type: A, port: 9108, refresh_interval: 15s}
  - job_name: blend
    dns_sd_configs:
      - {names: [blend, blend-follower], type: A, port: 9108, refresh_interval: 15s}
  - job_name: recommender
    dns_sd_configs:
      - {names: [trainer], type: A, port: 9108, refresh_interval: 15s}
      - {names: [replica], type: A, port: 8080, refresh_interval: 15s}
