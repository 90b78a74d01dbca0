"""Who may ask: a program with the token, a person who has signed in with it, or this machine."""

import hmac
import ipaddress
import os
from functools import lru_cache

from starlette.requests import Request

from oddsmith.errors import OddsmithError

TOKEN = "ODDSMITH_TOKEN"


class Token:
    def __init__(self, secret: str) -> None:
        self._secret = secret.encode()
        self.cookie = hmac.new(self._secret, b"calculator", "sha256").hexdigest()
        """It opens the calculator and nothing else, and does not spell out the token."""
        # Cookies go by host and not by port, so each service on a host needs a name of its own.
        self.cookie_name = f"oddsmith-{hmac.new(self._secret, b'name', 'sha256').hexdigest()[:8]}"

    @classmethod
    def of_environment(cls) -> "Token | None":
        if (given := os.environ.get(TOKEN)) is None:
            return None
        # A secret that was read from a file ends in a new line, which no header can.
        if not (secret := given.strip()):
            raise OddsmithError(f"{TOKEN} is set but empty. Give it a secret, or unset it.")
        if not secret.isprintable():
            raise OddsmithError(f"{TOKEN} has a line break or a control character. Remove that.")
        return cls(secret)

    def is_spelt(self, given: bytes) -> bool:
        return hmac.compare_digest(given.strip(), self._secret)

    def is_borne_by(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and self.is_spelt(given.encode("latin-1"))

    def has_signed_in(self, request: Request) -> bool:
        given = request.cookies.get(self.cookie_name, "")
        return hmac.compare_digest(given.encode(errors="replace"), self.cookie.encode())


@lru_cache(maxsize=16)
def names_this_machine(host: str) -> bool:
    """Whether a Host header names this machine.

    A web page could otherwise reach a local service by pointing a name of its own here.
    """
    name = host.rpartition("]")[0][1:] if host.startswith("[") else host.partition(":")[0]
    try:
        return name.lower() == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
