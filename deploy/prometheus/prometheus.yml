global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: evo-worker
    file_sd_configs:
      - files: [targets/workers.yml]
  - job_name: evo-coord
    file_sd_configs:
      - files: [targets/coordinators.yml]
