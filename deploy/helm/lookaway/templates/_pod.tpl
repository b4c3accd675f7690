{{/* What every pod's spec has. Takes (list $ GROUP), where GROUP is such as .Values.redis. */}}
{{- define "lookaway.podBasics" -}}
{{- $ := first . -}}
{{- $group := last . -}}
{{- /* A Service named lookaway would set LOOKAWAY_PORT to a URL. */ -}}
enableServiceLinks: false
securityContext: {{- toYaml $.Values.podSecurityContext | nindent 2 }}
{{- with $.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with pick $group "nodeSelector" "affinity" "topologySpreadConstraints" "priorityClassName" "runtimeClassName" }}
{{ toYaml . }}
{{- end }}
{{- $tolerations := $group.tolerations | default list }}
{{- if int $group.gpus }}
{{- $tolerations = append $tolerations (dict "key" $group.gpuResource "operator" "Exists" "effect" "NoSchedule") }}
{{- end }}
{{- with $tolerations }}
tolerations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* The template of a pod that runs Lookaway's image. Takes (list $ engine|gateway|head). */}}
{{- define "lookaway.pod" -}}
{{- $ := first . -}}
{{- $role := last . -}}
{{- $group := get $.Values $role -}}
{{- $annotations := deepCopy ($group.podAnnotations | default dict) -}}
{{- if eq $role "head" -}}
{{- /*
With this, a new Serve config makes a new Ray cluster. KubeRay would otherwise restart the replicas
in place, and would not apply a change to the number of workers.
*/ -}}
{{- $_ := set $annotations "checksum/serve-config" (include "lookaway.serveConfig" $ | sha256sum) -}}
{{- end -}}
metadata:
  labels: {{- include "lookaway.podLabels" . | nindent 4 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- include "lookaway.podBasics" (list $ $group) | nindent 2 }}
  {{- if eq $role "head" }}
  automountServiceAccountToken: {{ include "lookaway.autoscales" $ }}
  {{- else }}
  automountServiceAccountToken: false
  {{- with $.Values.serviceAccountName }}
  serviceAccountName: {{ quote . }}
  {{- end }}
  {{- end }}
  terminationGracePeriodSeconds: {{ add $.Values.settings.drain_seconds 30 }}
  containers:
    - name: lookaway
      image: {{ include "lookaway.image" $ | quote }}
      imagePullPolicy: {{ $.Values.image.pullPolicy }}
      securityContext: {{- toYaml $.Values.securityContext | nindent 8 }}
      resources:
        requests:
          cpu: {{ $group.cpus }}
          memory: {{ $group.memory }}
        limits:
          memory: {{ $group.memory }}
          {{- with int $group.gpus }}
          {{ $group.gpuResource }}: {{ . }}
          {{- end }}
      {{- include (printf "lookaway.%s.container" $.Values.mode) . | nindent 6 }}
      env:
        {{- include (printf "lookaway.%s.env" $.Values.mode) $ | nindent 8 }}
        {{- include "lookaway.secretEnv" $ | nindent 8 }}
        {{- if $.Values.files.existingClaim }}
        - {name: LOOKAWAY_FILES_DIR, value: /files}
        {{- end }}
        {{- with $.Values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumeMounts:
        - {name: models, mountPath: /models}
        - {name: data, mountPath: /data}
        - {name: home, mountPath: /home/lookaway}
        - {name: tmp, mountPath: /tmp}
        - {name: shm, mountPath: /dev/shm}
        {{- if $.Values.files.existingClaim }}
        - {name: files, mountPath: /files}
        {{- end }}
        {{- with $.Values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: models
      {{- if or $.Values.modelCache.existingClaim $.Values.modelCache.create }}
      persistentVolumeClaim:
        claimName: {{ $.Values.modelCache.existingClaim | default (printf "%s-models" (include "lookaway.name" $)) | quote }}
      {{- else }}
      emptyDir: {}
      {{- end }}
    - {name: data, emptyDir: {}}
    - {name: home, emptyDir: {}}
    - {name: tmp, emptyDir: {}}
    - {name: shm, emptyDir: {medium: Memory, sizeLimit: {{ $group.sharedMemory }}}}
    {{- with $.Values.files.existingClaim }}
    - {name: files, persistentVolumeClaim: {claimName: {{ quote . }}}}
    {{- end }}
    {{- with $.Values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{- define "lookaway.image" -}}
{{- $variant := ternary "cuda" "cpu" (gt (int .Values.engine.gpus) 0) -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default (printf "%s-%s" .Chart.AppVersion $variant) }}
{{- end }}

{{- define "lookaway.autoscales" -}}
{{ gt (int .Values.engine.maxReplicas) (int .Values.engine.replicas) }}
{{- end }}

{{/* Takes .Values.redis or .Values.modelCache. */}}
{{- define "lookaway.storage" -}}
resources:
  requests:
    storage: {{ .size }}
{{- with .storageClass }}
storageClassName: {{ quote . }}
{{- end }}
{{- end }}
