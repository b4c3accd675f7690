{{- if and .Values.modelCache.create (not .Values.modelCache.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "lookaway.metadata" (list . "models") | nindent 2 }}
spec:
  accessModes: [{{ .Values.modelCache.accessMode }}]
  {{- include "lookaway.storage" .Values.modelCache | nindent 2 }}
{{- end }}
