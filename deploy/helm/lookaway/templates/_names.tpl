{{/*
Always holds "lookaway", by which the alerts know the scrape job. Short enough for KubeRay's
suffixes and a StatefulSet's.
*/}}
{{- define "lookaway.name" -}}
{{- $release := .Release.Name | trunc 36 | trimSuffix "-" -}}
{{ $release }}{{ if not (contains "lookaway" $release) }}-lookaway{{ end }}
{{- end }}

{{/* Under Ray, the name that KubeRay gives the Service. */}}
{{- define "lookaway.serviceName" -}}
{{ include "lookaway.name" . }}{{ if eq .Values.mode "ray" }}-serve-svc{{ end }}
{{- end }}

{{- define "lookaway.secretName" -}}
{{ .Values.secretName | default (include "lookaway.name" .) }}
{{- end }}

{{/*
Never app.kubernetes.io/name: a RayService's head Service selects by KubeRay's value of it.
*/}}
{{- define "lookaway.releaseLabels" -}}
app.kubernetes.io/part-of: lookaway
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "lookaway.podLabels" -}}
{{ include "lookaway.releaseLabels" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ SUFFIX). Ends in the labels, so that more can follow. */}}
{{- define "lookaway.metadata" -}}
{{- $ := first . -}}
name: {{ include "lookaway.name" $ }}{{ with last . }}-{{ . }}{{ end }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "lookaway.releaseLabels" $ | nindent 2 }}
  app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $.Release.Service }}
  helm.sh/chart: {{ $.Chart.Name }}-{{ $.Chart.Version | replace "+" "_" }}
{{- end }}
