"""A Ray that stands for a cluster: prints its address, and lasts until its input ends."""

import sys

from lookaway.cluster.local_ray import local_ray

if __name__ == "__main__":
    with local_ray(cpus=8, resources={"lookaway_gateway": 2}) as address:
        print(address, flush=True)
        sys.stdin.read()
