"""Who may call what."""

import logging
import re
from functools import lru_cache
from hmac import compare_digest
from urllib.parse import urlsplit

from starlette.types import Scope

from ..errors import CannotStart, Forbidden, Unauthenticated
from ..settings import Settings, is_loopback
from ..storage.folder import Folder

log = logging.getLogger(__name__)
Headers = dict[bytes, bytes]

# These hold no model and no data.
_OPEN = re.compile(r"/(healthz|readyz|v2/health/(live|ready)|openapi\.json|docs(/[^/]+)?|static/[^/]+)?")
_READING_POSTS = re.compile(
    r"/v1/models/[^/]+/(predict|score|summary|residuals|invocations)|/v2/models/[^/]+(/versions/[^/]+)?/infer"
)


class Access:
    def __init__(self, settings: Settings) -> None:
        full, read = (key.get_secret_value() if key else "" for key in (settings.api_key, settings.read_key))
        if full and full == read:
            raise CannotStart("BETAHAT_READ_KEY must differ from BETAHAT_API_KEY.")
        if not full and (read or not is_loopback(settings.host)):
            folder = Folder(settings.data_dir)
            full = folder.kept_key()
            if not full:
                raise CannotStart(
                    f"The key file {folder.key_file} is empty. Delete it, or set BETAHAT_API_KEY."
                )
            log.warning(
                "A key is required, and BETAHAT_API_KEY is not set. The key is in %s", folder.key_file
            )
        self._full, self._read = full.encode(), read.encode()

    def check(self, scope: Scope, headers: Headers) -> None:
        """Raises, or notes in the scope whether the caller has full access."""
        scope["full_access"] = False
        reads = scope["method"] in ("GET", "HEAD")
        if not self._full:
            _check_local(scope, headers)
            scope["full_access"] = True
            return
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        key = key.strip() if scheme.lower() == b"bearer" else b""
        if compare_digest(key, self._full):
            scope["full_access"] = True
        elif self._read and compare_digest(key, self._read):
            if not reads and not (scope["method"] == "POST" and _READING_POSTS.fullmatch(scope["path"])):
                raise needs_full_key()
        elif not (reads and _OPEN.fullmatch(scope["path"])):
            cause = "The key is not known." if key else "This server needs a key."
            raise Unauthenticated("unauthenticated", f"{cause} Send the header `Authorization: Bearer KEY`.")


def needs_full_key() -> Forbidden:
    return Forbidden("read_only_key", "The read key may read and predict. This needs the full key.")


def _check_local(scope: Scope, headers: Headers) -> None:
    """Without a key, programs on this machine may call, and pages from other sites may not."""
    host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
    if not _is_local(host, scope["client"][0] if scope.get("client") else "localhost"):
        raise Forbidden(
            "foreign_host",
            "Without a key, the server answers only as localhost. Set BETAHAT_API_KEY to use other names.",
        )
    # A page can embed a picture or a script without sending its Origin. A link to the server is harmless.
    embedded = headers.get(b"sec-fetch-site", b"none") not in (b"none", b"same-origin")
    if origin not in (None, b"http://" + host) or (
        embedded and headers.get(b"sec-fetch-dest") != b"document"
    ):
        raise Forbidden("foreign_origin", "Without a key, pages from other sites may not call the server.")


@lru_cache(maxsize=64)
def _is_local(host: bytes, client: str) -> bool:
    try:
        return is_loopback(urlsplit("//" + host.decode()).hostname or "") and is_loopback(client)
    except ValueError:
        return False
