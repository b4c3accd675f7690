{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "lookaway.metadata" (list . "") | nindent 2 }}
    {{- with $monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- if eq .Values.mode "ray" }}
      {{- /*
      Any Ray pod gives the whole cluster's metrics, so only one may be scraped. These are the
      labels of KubeRay's Service for the head, which follows the serving cluster in an upgrade.
      */}}
      ray.io/originated-from-crd: RayService
      ray.io/originated-from-cr-name: {{ include "lookaway.name" . }}
      ray.io/node-type: head
      {{- else }}
      {{- include "lookaway.podLabels" (list . "engine") | nindent 6 }}
      {{- end }}
  endpoints:
    - port: serve
      path: /metrics
      interval: {{ $monitoring.interval }}
      authorization:
        credentials:
          name: {{ include "lookaway.secretName" . | quote }}
          key: metrics-key
{{- end }}
{{- if $monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "lookaway.metadata" (list . "") | nindent 2 }}
    {{- with $monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "lookaway.metadata" (list . "dashboard") | nindent 2 }}
    {{- with $monitoring.dashboardLabels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
data:
  lookaway.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
