"""Finished answers a second from a full KV pool, with the image kept and withdrawn.

Random weights, a different image for each request, and answers of a fixed length.
"""

import argparse
import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import accumulate
from typing import Any

from loadtest.workloads import DEFAULT, Workload, answer, draw_image, serve
from lookaway.replica import Replica


def run(replica: Replica, work: Workload, vision: dict[str, Any] | None) -> dict[str, float]:
    """Send every request at once, and wait for all the answers."""
    images = [draw_image(number, work.image_tokens) for number in range(work.requests)]
    replica.client.post("/flush_cache?timeout=30").raise_for_status()

    started = time.perf_counter()
    with ThreadPoolExecutor(work.requests) as pool:
        answers = list(
            pool.map(lambda image: answer(replica, image, work.output_tokens, vision), images)
        )
    seconds = time.perf_counter() - started

    changes = sorted(change for times, _ in answers for change in ((times[0], 1), (times[-1], -1)))
    return {
        "seconds": round(seconds, 1),
        "answers_per_second": round(work.requests / seconds, 4),
        "most_at_once": max(accumulate(step for _, step in changes)),
        "retractions": sum(meta["num_retractions"] for _, meta in answers),
        "withdrawals": sum(len(meta["vision"]["events"]) for _, meta in answers if vision),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=DEFAULT.requests)
    parser.add_argument("--image-tokens", type=int, default=DEFAULT.image_tokens)
    parser.add_argument("--server", type=json.loads, default={}, help="SGLang options, as JSON")
    args = parser.parse_args()
    work = replace(DEFAULT, requests=args.requests, image_tokens=args.image_tokens)

    with serve(work, **{"stream_interval": 256, **args.server}) as replica:
        pool = replica.client.get("/server_info").json()["max_total_num_tokens"]
        print(json.dumps({"pool_tokens": pool, **vars(args)}), flush=True)
        warm_up = replace(work, requests=4, output_tokens=8)
        run(replica, warm_up, {"policy": "mvw", "after": 2})

        withdrawn = run(replica, work, {"policy": "mvw", "after": work.after})
        print("mvw      ", json.dumps(withdrawn), flush=True)
        kept = run(replica, work, None)
        print("no option", json.dumps(kept), flush=True)
    print(
        f"{withdrawn['answers_per_second'] / kept['answers_per_second']:.2f}x the answers a second"
    )


if __name__ == "__main__":
    main()
