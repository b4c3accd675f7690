{{- if .Values.disruptionBudget.enabled }}
{{- range $role := ternary (list "engine" "gateway") (list "engine") (eq .Values.mode "ray") }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "lookaway.metadata" (list $ $role) | nindent 2 }}
spec:
  {{- /* maxUnavailable needs an owner with a scale subresource, and a RayCluster has none. */}}
  minAvailable: {{ sub (get $.Values $role).replicas 1 }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "lookaway.podLabels" (list $ $role) | nindent 6 }}
{{- end }}
{{- end }}
