"""llama.cpp's server, from conda-forge."""

import os
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lookaway.bench.contenders import SMOLVLM_POOL_TOKENS, Ask, Engine, chat_with
from lookaway.client.api import Client
from lookaway.core.errors import EngineError
from lookaway.models.model import CPU_MODEL, Model
from lookaway.protocol.address import Address
from lookaway.system.ports import reserve_port, url_of
from lookaway.system.processes import kill_group, start
from lookaway.system.programs import LLAMA_SERVER, find_program, install_programs


def llama_cpp(clients: int) -> Engine:
    """conda-forge's build has no AVX, so it is fastest in fp32, with the tower on its BLAS."""
    flags = (
        f"--parallel {clients} --ctx-size {SMOLVLM_POOL_TOKENS} --cache-ram 0 "
        f"--threads {len(os.sched_getaffinity(0))} --flash-attn off -ctk f32 -ctv f32"
    )
    return Engine(_start, {"weights": "f32", "tower_device": "BLAS", "flags": flags})


@contextmanager
def _start(weights: str, tower_device: str, flags: str) -> Iterator[Ask]:
    from lookaway.bench.peers.gguf_files import export  # Imports torch.

    install_programs([LLAMA_SERVER])
    model = Model.find(CPU_MODEL)
    with tempfile.TemporaryDirectory() as folder, reserve_port("127.0.0.1") as reserved:
        language, tower = export(model.fetch(), model.profile, Path(folder), weights)
        address, log_path = Address(url_of(reserved), secrets.token_hex(24)), Path(folder, "log")
        command = [
            str(find_program(LLAMA_SERVER)),
            "--model",
            str(language),
            "--mmproj",
            str(tower),
        ]
        command += ["--host", "127.0.0.1", "--port", str(reserved.getsockname()[1]), *flags.split()]
        with log_path.open("wb") as log:
            env = os.environ | {"LLAMA_API_KEY": address.key, "MTMD_BACKEND_DEVICE": tower_device}
            server = start(command, env=env, stdout=log, stderr=log)
        try:
            with Client(address) as client:
                while not _is_ready(client):
                    if server.poll() is not None:
                        raise EngineError(f"llama.cpp stopped: {log_path.read_text()[-300:]}")
                    time.sleep(0.1)
                yield lambda work, _: chat_with(client, work)
        finally:
            kill_group(server)


def _is_ready(client: Client) -> bool:
    with suppress(EngineError):
        return bool(client.call("GET", "/health"))
    return False
