# `ray` renders a RayService, for KubeRay 1.5.1 or later. `plain` renders a Deployment.
mode: ray

image:
  # Build deploy/Dockerfile, and push it where the cluster can pull it.
  repository: lookaway
  # By default the chart's appVersion and -cuda, or -cpu where engine.gpus is 0.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret that you create, by default named as the release's other objects. Its keys:
#   api-keys        separated by commas
#   redis-password  letters and digits; or redis-url, where redis.enabled is false
#   metrics-key     Prometheus's API key, where monitoring.serviceMonitor is true
#   hf-token        optional, for a gated model
secretName: ""

# A Hugging Face name, or a folder in the pods. By default, one that suits engine.gpus.
model: ""

# The service's other settings, in snake_case: policy, engine_options, max_tokens, target_load...
# policy is auto unless the model's profile names another.
# tensor_parallel is engine.gpus unless it is given.
settings:
  drain_seconds: 120

# A pod for each replica of the model. `engine`, `gateway`, `head` and `redis` all take
# nodeSelector, tolerations, affinity, topologySpreadConstraints, priorityClassName,
# runtimeClassName and podAnnotations.
engine:
  replicas: 1
  # Above `replicas`, Ray adds and removes pods with the load. Not in plain mode.
  maxReplicas: 0
  gpus: 1
  # Pods with GPUs tolerate the taint of this name.
  gpuResource: nvidia.com/gpu
  cpus: 8
  # Up to half holds copies of withdrawn images: about 80 of the default model's largest. With less,
  # more images stay in the KV pool. `lookaway plan` estimates the need.
  memory: 96Gi
  # /dev/shm. What it holds counts towards `memory`.
  sharedMemory: 16Gi

# Ray mode only: the pods that read requests and images, and stream answers.
gateway:
  replicas: 2
  cpus: 2
  # Serve's proxy may hold a whole upload, and 1,000 phone photos are 4 GB.
  memory: 12Gi
  sharedMemory: 2Gi

# Ray mode only.
head:
  cpus: 1
  memory: 6Gi
  sharedMemory: 2Gi
  podAnnotations:
    # The Ray cluster does not outlive its head.
    cluster-autoscaler.kubernetes.io/safe-to-evict: "false"

# Plain mode only. With no GPU to spare, swap the two numbers.
strategy:
  type: RollingUpdate
  rollingUpdate:
    maxSurge: 1
    maxUnavailable: 0

# Mounted at /models. With neither a claim of yours nor a new one, each new pod downloads the model.
modelCache:
  existingClaim: ""
  create: false
  storageClass: ""
  # Pods on several nodes share it.
  accessMode: ReadWriteMany
  size: 100Gi

# Uploads and batches' items go to this claim, which all pods mount, so it must be ReadWriteMany.
# With none, they are held in Redis's memory.
files:
  existingClaim: ""

# For the engine, gateway and head pods.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
# For the engine and gateway pods. The head's is KubeRay's.
serviceAccountName: ""

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

probes:
  # Half an hour, to download the model and compile kernels.
  startup: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 180}
  readiness: {periodSeconds: 5, timeoutSeconds: 3, failureThreshold: 2}
  liveness: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 12}

# Evictions take the engines, and the gateways, down to one fewer than `replicas`.
disruptionBudget:
  enabled: true

service:
  type: ClusterIP
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  # Without one, keys cross the network in the clear unless something in front has TLS.
  tlsSecretName: ""
  # Laid over the chart's own, which make ingress-nginx stream.
  annotations: {}

redis:
  # With false, the Secret's redis-url names an outside Redis.
  enabled: true
  image: redis:7.4-alpine
  # Batches are held in memory until they are deleted or expire. `maxmemory` is three quarters of
  # the limit, so 8Gi takes 1,000 phone photos. Keep `size` above twice the limit.
  resources:
    requests: {cpu: 250m, memory: 1Gi}
    limits: {memory: 8Gi}
  storageClass: ""
  size: 20Gi

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may call the API, Prometheus among them. By default, anyone.
  clients: []
  # The peer that may reach Ray's dashboard. Narrow the namespace to your operator's.
  operator:
    namespaceSelector: {}
    podSelector:
      matchLabels:
        app.kubernetes.io/component: kuberay-operator

monitoring:
  # These two need the Prometheus operator. One release's rules cover every release.
  serviceMonitor: false
  rules: false
  # What your Prometheus selects them by.
  labels: {}
  interval: 15s
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  dashboardLabels:
    grafana_dashboard: "1"

# For `helm test`.
testImage: curlimages/curl:8.11.1
