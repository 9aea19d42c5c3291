apiVersion: 1
providers:
  - name: rootstream
    type: file
    options: {path: /dashboards}
