{{- if eq .Values.mode "plain" }}
{{- if eq (include "lookaway.autoscales" .) "true" }}
{{- fail "engine.maxReplicas needs mode=ray; a plain Deployment keeps engine.replicas pods" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "lookaway.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ .Values.engine.replicas }}
  {{- with .Values.strategy }}
  strategy: {{- ternary (pick . "type") . (eq .type "Recreate") | toYaml | nindent 4 }}
  {{- end }}
  {{- /* The start-up probe's time, after Kubernetes' usual ten minutes for the image. */}}
  progressDeadlineSeconds: {{ mul .Values.probes.startup.periodSeconds .Values.probes.startup.failureThreshold | add 600 }}
  selector:
    matchLabels: {{- include "lookaway.podLabels" (list . "engine") | nindent 6 }}
  template: {{- include "lookaway.pod" (list . "engine") | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "lookaway.metadata" (list . "") | nindent 2 }}
    app.kubernetes.io/component: engine
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "lookaway.podLabels" (list . "engine") | nindent 4 }}
  ports:
    - {name: serve, port: 8000, targetPort: serve}
    - {name: page, port: 8001, targetPort: page}
{{- end }}
