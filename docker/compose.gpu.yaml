# docker compose -f compose.yaml -f compose.gpu.yaml up. Needs NVIDIA's container toolkit.
services:
  worker:
    build:
      args: { GPU: "yes" }
    environment:
      LMS_FER_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]
