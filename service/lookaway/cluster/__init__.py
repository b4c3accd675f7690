"""The gateway and its replicas as Ray Serve deployments."""
