apiVersion: v2
name: lookaway
description: Serves vision-language models that let go of the image, on KubeRay or as a Deployment
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
