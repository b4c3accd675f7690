apiVersion: v1
kind: Pod
metadata: {{- include "lookaway.metadata" (list . "test") | nindent 2 }}
    app.kubernetes.io/component: test
  annotations:
    helm.sh/hook: test
spec:
  {{- include "lookaway.podBasics" (list . dict) | nindent 2 }}
  automountServiceAccountToken: false
  restartPolicy: Never
  containers:
    - name: test
      image: {{ quote .Values.testImage }}
      securityContext: {{- toYaml .Values.securityContext | nindent 8 }}
      resources:
        requests: {cpu: 50m, memory: 32Mi}
        limits: {memory: 64Mi}
      env:
        - name: URL
          value: http://{{ include "lookaway.serviceName" . }}:8000
        - name: REQUEST
          {{- $messages := list (dict "role" "user" "content" "Hello") }}
          value: {{ dict "model" (include "lookaway.model" .) "messages" $messages "max_tokens" 8 | toJson | quote }}
        {{- include "lookaway.fromSecret" (list . "KEYS" "api-keys") | nindent 8 }}
      command:
        - sh
        - -ec
        - |
          curl -fsS --retry 48 --retry-delay 5 --retry-all-errors "$URL/ready"
          echo "A request with no key is refused:"
          curl -sS -o /dev/null -w '%{http_code}\n' "$URL/v1/models" | grep 401
          echo "One with a key is answered:"
          echo "Authorization: Bearer ${KEYS%%,*}" |
            curl -sS --fail-with-body -H @- --json "$REQUEST" "$URL/v1/chat/completions"
