{{- define "lookaway.streamingAnnotations" -}}
{{- $settings := merge (dict) .Values.settings (dict "max_file_mib" 8192 "max_body_mib" 64) -}}
nginx.ingress.kubernetes.io/proxy-buffering: "off"
nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
nginx.ingress.kubernetes.io/proxy-send-timeout: "3600"
{{- /* Just past the service's own limits, whose refusals say what to do. */}}
nginx.ingress.kubernetes.io/proxy-body-size: {{ max $settings.max_file_mib $settings.max_body_mib | add1 }}m
{{- end }}

{{- if .Values.ingress.enabled }}
{{- $host := required "an ingress needs ingress.host" .Values.ingress.host }}
{{- $streaming := include "lookaway.streamingAnnotations" . | fromYaml }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "lookaway.metadata" (list . "") | nindent 2 }}
  annotations: {{- mergeOverwrite $streaming .Values.ingress.annotations | toYaml | nindent 4 }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecretName }}
  tls:
    - hosts: [{{ quote $host }}]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "lookaway.serviceName" . }}
                port: {name: serve}
{{- end }}
