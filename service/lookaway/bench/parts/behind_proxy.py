"""The service as the Helm chart deploys it, behind Serve's proxy, on a local Ray."""

import json
import sys

from lookaway.cluster.local_ray import local_ray


def main(port: int, settings: str) -> None:
    """Says when it is deployed, and lasts until its input ends."""
    with local_ray(cpus=8):
        from ray import serve

        from lookaway.cluster.app import build

        serve.start(http_options={"host": "127.0.0.1", "port": port})
        serve.run(build(json.loads(settings)))
        print("Deployed.", flush=True)
        sys.stdin.read()
        serve.delete("default")


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
