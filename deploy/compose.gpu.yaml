# Laid over compose.yaml: docker compose -f compose.yaml -f compose.gpu.yaml up --build
services:
  lookaway:
    build:
      target: cuda
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
