apiVersion: 1
providers:
  - name: evofarm
    type: file
    options:
      path: /etc/grafana/dashboards
