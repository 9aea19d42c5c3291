global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: rootstream
    # A service's name resolves to all of its replicas.
    dns_sd_configs:
      - names: [control, capture, deriver, assembler, writer]
        type: A
        port: 1717
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: component
