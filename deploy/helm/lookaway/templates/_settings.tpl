{{- define "lookaway.model" -}}
{{- $gpu := gt (int .Values.engine.gpus) 0 -}}
{{ .Values.model | default (ternary "Qwen/Qwen3-VL-8B-Thinking" "HuggingFaceTB/SmolVLM-256M-Instruct" $gpu) }}
{{- end }}

{{/* What both modes tell the service. It holds no secret. */}}
{{- define "lookaway.settings" -}}
{{- $defaults := dict "model" (include "lookaway.model" .) "tensor_parallel" (max 1 .Values.engine.gpus) -}}
{{ mergeOverwrite $defaults .Values.settings | toYaml }}
{{- end }}

{{- define "lookaway.settingsAsEnv" -}}
{{- range $name, $value := include "lookaway.settings" . | fromYaml }}
- name: LOOKAWAY_{{ upper $name }}
  {{- if kindIs "string" $value }}
  value: {{ quote $value }}
  {{- else if kindIs "slice" $value }}
  value: {{ join "," $value | quote }}
  {{- else }}
  value: {{ toJson $value | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "lookaway.serveConfig" -}}
proxy_location: EveryNode
http_options:
  host: 0.0.0.0
  port: 8000
  keep_alive_timeout_s: 75
applications:
  - name: lookaway
    route_prefix: /
    import_path: lookaway.cluster.app:build
    args:
      {{- include "lookaway.settings" . | nindent 6 }}
      {{- with .Values.engine }}
      replicas: {{ .replicas }}
      max_replicas: {{ max .replicas .maxReplicas }}
      gpus_per_replica: {{ .gpus }}
      cpus_per_replica: {{ .cpus }}
      {{- end }}
      gateways: {{ .Values.gateway.replicas }}
      {{- /* Only engine pods offer Ray CPUs, so neither kind can take the other's place. */}}
      gateway_resource: lookaway_gateway
{{- end }}

{{/* Takes (list $ VARIABLE KEY). */}}
{{- define "lookaway.fromSecret" -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef:
      name: {{ include "lookaway.secretName" (first .) | quote }}
      key: {{ last . }}
{{- end }}

{{/* The kubelet expands $(NAME), so the values are in no manifest. */}}
{{- define "lookaway.secretEnv" -}}
{{- if .Values.monitoring.serviceMonitor -}}
{{ include "lookaway.fromSecret" (list . "CLIENT_KEYS" "api-keys") }}
{{ include "lookaway.fromSecret" (list . "METRICS_KEY" "metrics-key") }}
- name: LOOKAWAY_API_KEYS
  value: $(CLIENT_KEYS),$(METRICS_KEY)
{{- else -}}
{{ include "lookaway.fromSecret" (list . "LOOKAWAY_API_KEYS" "api-keys") }}
{{- end }}
{{- if .Values.redis.enabled }}
{{ include "lookaway.fromSecret" (list . "STORE_PASSWORD" "redis-password") }}
- name: LOOKAWAY_REDIS_URL
  value: redis://:$(STORE_PASSWORD)@{{ include "lookaway.name" . }}-redis:6379
{{- else }}
{{ include "lookaway.fromSecret" (list . "LOOKAWAY_REDIS_URL" "redis-url") }}
{{- end }}
{{ include "lookaway.fromSecret" (list . "HF_TOKEN" "hf-token") }}
      optional: true
{{- end }}
