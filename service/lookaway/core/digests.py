"""Names a request by its content. Journals store these names, so they must never change."""

import hashlib
import json


def digest_of(*asked: object) -> str:
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:32]
