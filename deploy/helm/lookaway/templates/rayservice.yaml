{{- if eq .Values.mode "ray" }}
{{- /* Only request bodies pass through it. Ray's default is 30% of the pod's memory. */}}
{{- $objectStore := "1000000000" }}
apiVersion: ray.io/v1
kind: RayService
metadata: {{- include "lookaway.metadata" (list . "") | nindent 2 }}
spec:
  serveConfigV2: |
    {{- include "lookaway.serveConfig" . | nindent 4 }}
  serveService:
    {{- with .Values.service.annotations }}
    metadata:
      annotations: {{- toYaml . | nindent 8 }}
    {{- end }}
    spec:
      type: {{ .Values.service.type }}
  excludeHeadPodFromServeSvc: true
  {{- /* After an upgrade, the old cluster finishes its answers. */}}
  rayClusterDeletionDelaySeconds: {{ .Values.settings.drain_seconds }}
  rayClusterConfig:
    rayVersion: 2.61.0
    {{- /* Whoever reaches an open Ray can run code in it. KubeRay makes the token. */}}
    authOptions:
      mode: token
    {{- if eq (include "lookaway.autoscales" .) "true" }}
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      {{- /* It has none of the pod's scratch volumes. */}}
      securityContext: {{- omit .Values.securityContext "readOnlyRootFilesystem" | toYaml | nindent 8 }}
    {{- end }}
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
        object-store-memory: {{ quote $objectStore }}
      template: {{- include "lookaway.pod" (list . "head") | nindent 8 }}
    workerGroupSpecs:
      - groupName: gateway
        {{- with .Values.gateway }}
        replicas: {{ .replicas }}
        minReplicas: {{ .replicas }}
        maxReplicas: {{ .replicas }}
        {{- end }}
        rayStartParams:
          num-cpus: "0"
          {{- /* Quoted for the shell in which KubeRay runs `ray start`. */}}
          resources: '"{\"lookaway_gateway\": 1}"'
          object-store-memory: {{ quote $objectStore }}
        template: {{- include "lookaway.pod" (list . "gateway") | nindent 10 }}
      - groupName: engine
        {{- with .Values.engine }}
        replicas: {{ .replicas }}
        minReplicas: {{ .replicas }}
        maxReplicas: {{ max .replicas .maxReplicas }}
        rayStartParams:
          num-cpus: {{ quote .cpus }}
          num-gpus: {{ quote .gpus }}
          object-store-memory: {{ quote $objectStore }}
        {{- end }}
        template: {{- include "lookaway.pod" (list . "engine") | nindent 10 }}
{{- end }}
