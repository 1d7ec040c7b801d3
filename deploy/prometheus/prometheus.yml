# For a Prometheus on the network of deploy/compose.yaml. The file read-token holds INDEXER_READ_TOKEN.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: indexer-server
    authorization:
      credentials_file: read-token
    static_configs:
      - targets: ["server:8080"]

  # By DNS, so that every replica of `--scale consumer=N` is found.
  - job_name: indexer-consumer
    dns_sd_configs:
      - {names: [consumer], type: A, port: 9464}
