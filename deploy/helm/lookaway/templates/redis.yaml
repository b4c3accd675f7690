{{- if .Values.redis.enabled }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "lookaway.metadata" (list . "redis") | nindent 2 }}
spec:
  serviceName: {{ include "lookaway.name" . }}-redis
  replicas: 1
  selector:
    matchLabels: {{- include "lookaway.podLabels" (list . "redis") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "lookaway.podLabels" (list . "redis") | nindent 8 }}
      {{- with .Values.redis.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "lookaway.podBasics" (list . .Values.redis) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: redis
          image: {{ quote .Values.redis.image }}
          {{- /* The kubelet reads $$ as $, and would expand $(NAME). */}}
          command: [sh, -c, {{ .Files.Get "files/redis.sh" | replace "$" "$$" | quote }}]
          workingDir: /data
          env: {{- include "lookaway.fromSecret" (list . "REDISCLI_AUTH" "redis-password") | nindent 12 }}
            - name: MEMORY_LIMIT_MIB
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: 1Mi}
          ports:
            - {name: redis, containerPort: 6379}
          {{- /* It listens while it reads its file, and answers PONG only afterwards. */}}
          readinessProbe:
            exec:
              command: [sh, -c, redis-cli ping | grep -q PONG]
            timeoutSeconds: 3
          {{- /* It does not listen while its file is checked. */}}
          startupProbe:
            tcpSocket: {port: redis}
            failureThreshold: 60
          livenessProbe:
            tcpSocket: {port: redis}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          resources: {{- toYaml .Values.redis.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            {{- /* The shell may need a file for the script's here-document. */}}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- include "lookaway.storage" .Values.redis | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "lookaway.metadata" (list . "redis") | nindent 2 }}
spec:
  selector: {{- include "lookaway.podLabels" (list . "redis") | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
{{- end }}
