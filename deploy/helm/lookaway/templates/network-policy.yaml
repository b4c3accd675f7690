{{- define "lookaway.servingPods" -}}
podSelector:
  matchLabels: {{- include "lookaway.releaseLabels" . | nindent 4 }}
  matchExpressions:
    - {key: app.kubernetes.io/component, operator: In, values: [engine, gateway, head]}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "lookaway.metadata" (list . "") | nindent 2 }}
spec:
  {{- include "lookaway.servingPods" . | nindent 2 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 8000
        {{- if eq .Values.mode "plain" }}
        - port: 8001
        {{- end }}
      {{- with .Values.networkPolicy.clients }}
      from:
        {{- toYaml . | nindent 8 }}
        - podSelector:
            matchLabels: {{- include "lookaway.podLabels" (list $ "test") | nindent 14 }}
      {{- end }}
    {{- if eq .Values.mode "ray" }}
    {{- /* Ray's workers and the engines listen on random ports. */}}
    - from:
        - {{- include "lookaway.servingPods" . | nindent 10 }}
    - ports:
        - port: 8265
      from:
        - {{- toYaml .Values.networkPolicy.operator | nindent 10 }}
    {{- end }}
{{- if .Values.redis.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "lookaway.metadata" (list . "redis") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "lookaway.podLabels" (list . "redis") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 6379
      from:
        - {{- include "lookaway.servingPods" . | nindent 10 }}
{{- end }}
{{- end }}
