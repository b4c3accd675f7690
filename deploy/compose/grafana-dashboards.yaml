apiVersion: 1
providers:
  - name: lookaway
    type: file
    options:
      path: /etc/grafana/dashboards
