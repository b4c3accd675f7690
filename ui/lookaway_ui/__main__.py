"""`python -m lookaway_ui API_URL DESCRIPTOR` serves the page on a listening socket."""

import os
import socket
import sys

import uvicorn

from lookaway_ui.page import create_app

if __name__ == "__main__":
    keys = [key for key in os.environ["LOOKAWAY_API_KEYS"].split(",") if key]
    config = uvicorn.Config(create_app(sys.argv[1], keys), log_level="warning", access_log=False)
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[2]))])
