{{/* What a container has by its mode. `container` takes (list $ ROLE). */}}

{{- define "lookaway.plain.container" -}}
{{- $ready := dict "path" "/ready" "port" "serve" -}}
{{- $alive := dict "path" "/health" "port" "serve" -}}
args: [serve, --host, 0.0.0.0]
ports:
  - {name: serve, containerPort: 8000}
  - {name: page, containerPort: 8001}
{{- include "lookaway.probes" (list (first .) (dict "startup" $ready "readiness" $ready "liveness" $alive)) }}
lifecycle:
  {{- /* SIGTERM refuses new requests at once, so the pod must have left the Service by then. */}}
  preStop:
    exec:
      command: [sleep, "10"]
{{- end }}

{{- define "lookaway.plain.env" -}}
{{- /* The engine would start a thread for each of the node's cores. */ -}}
- name: OMP_NUM_THREADS
  value: {{ quote .Values.engine.cpus }}
{{- include "lookaway.settingsAsEnv" . }}
{{- end }}

{{- define "lookaway.ray.container" -}}
{{- $isHead := eq (last .) "head" -}}
{{- $node := dict "path" "/api/healthz" "port" 52365 -}}
{{- /* The head has no proxy until KubeRay starts Serve, which waits for the head to be ready. */ -}}
{{- $ready := ternary $node (dict "path" "/-/healthz" "port" "serve") $isHead -}}
{{- /* KubeRay finds the ports by these names. */ -}}
ports:
  - {name: serve, containerPort: 8000}
  {{- if $isHead }}
  - {name: gcs-server, containerPort: 6379}
  - {name: dashboard, containerPort: 8265}
  {{- end }}
{{- include "lookaway.probes" (list (first .) (dict "startup" $node "readiness" $ready "liveness" $node)) }}
{{- end }}

{{- define "lookaway.ray.env" -}}
{{- /* After SIGTERM, Ray would give the node's answers 30 s. */ -}}
- name: RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S
  value: {{ add .Values.settings.drain_seconds 15 | quote }}
{{- end }}

{{/* Takes (list $ (dict KIND HTTP_GET ...)). */}}
{{- define "lookaway.probes" -}}
{{- $timings := (first .).Values.probes -}}
{{- range $kind, $httpGet := last . }}
{{ $kind }}Probe: {{- merge (dict "httpGet" $httpGet) (get $timings $kind) | toYaml | nindent 2 }}
{{- end }}
{{- end }}
