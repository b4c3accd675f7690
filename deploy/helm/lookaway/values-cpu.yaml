# A trial on a cluster with no GPU, with the small default model.
engine:
  gpus: 0
  cpus: 2
  memory: 8Gi
  sharedMemory: 2Gi
gateway:
  replicas: 1
  memory: 6Gi
  cpus: 1
