"""Where a forge's API is, and the credentials for it. Secrets come from the environment only."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import closing

from reprieve import git
from reprieve.config import Config
from reprieve.errors import ReprieveError
from reprieve.forges.rest import Api

GITHUB = "https://github.com"
TOKEN_VARIABLE, APP_ID_VARIABLE, APP_KEY_VARIABLE = "REPRIEVE_FORGE_TOKEN", "REPRIEVE_APP_ID", "REPRIEVE_APP_KEY"
_GITHUB_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_SECONDS_OF_A_TOKEN = 45 * 60  # GitHub's last an hour

Token = Callable[[], str | None]


def api_for(kind: str, url: str, token: Token, scheme: str = "token") -> Api:
    if kind == "gitea":
        return Api(f"{url}/api/v1", token)
    base = url.replace("://", "://api.", 1) if is_hosted(url) else f"{url}/api/v3"
    return Api(base, token, _GITHUB_HEADERS, scheme)


def is_hosted(url: str) -> bool:
    return url == GITHUB or url.endswith(".ghe.com")


def page_size(kind: str) -> dict[str, str | int]:
    return {"limit": 50} if kind == "gitea" else {"per_page": 100}


def repository_of(config: Config, given: str | None, setting: str) -> str:
    if repository := given or "/".join((git.own_repository(config.folder) or "").split("/")[-2:]):
        return repository
    raise ReprieveError(f"no git remote names the repository; set {setting}.repository", config.source)


def token_from(variable: str | None, kind: str, url: str) -> str | None:
    """GITHUB_TOKEN goes only to the host that it was made for."""
    is_its_host = kind == "github" and url == os.environ.get("GITHUB_SERVER_URL", GITHUB)
    token = os.environ.get(variable or "", "").strip()
    if not token and is_its_host:
        token = os.environ.get("GITHUB_TOKEN", "").strip()
    return token or None


def forge_token(kind: str, url: str, repository: str) -> Token:
    if kind == "github" and os.environ.get(APP_ID_VARIABLE):
        return GitHubApp(url, repository)
    token = token_from(TOKEN_VARIABLE, kind, url)
    return lambda: token


class GitHubApp:
    """The installation tokens of a GitHub App, renewed as they age."""

    def __init__(self, url: str, repository: str) -> None:
        self._url = url
        self.repository = repository
        self._id = os.environ[APP_ID_VARIABLE].strip()
        self._key = os.environ.get(APP_KEY_VARIABLE, "").replace("\\n", "\n")
        self._lock = threading.Lock()
        self._token, self._made = "", 0.0
        self._signed()  # a bad key should show at the start

    def __call__(self) -> str:
        with self._lock:
            if time.time() - self._made > _SECONDS_OF_A_TOKEN:
                with closing(self._api()) as api:
                    installation = api.get(f"repos/{self.repository}/installation")["id"]
                    wanted = {"repositories": [self.repository.partition("/")[2]]}
                    self._token = api.send("POST", f"app/installations/{installation}/access_tokens", wanted)["token"]
                self._made = time.time()
            return self._token

    def login(self) -> str:
        with closing(self._api()) as api:
            return f"{api.get('app')['slug']}[bot]"

    def _api(self) -> Api:
        return api_for("github", self._url, self._signed, "Bearer")

    def _signed(self) -> str:
        try:
            import jwt
        except ImportError:
            raise ReprieveError("a GitHub App needs Reprieve's extra `server`") from None
        now = int(time.time())
        try:
            # GitHub advises a minute's allowance for clocks, and takes at most ten minutes of life.
            return jwt.encode({"iat": now - 60, "exp": now + 540, "iss": self._id}, self._key, "RS256")
        except (jwt.PyJWTError, TypeError, ValueError, AttributeError):
            raise ReprieveError(f"{APP_KEY_VARIABLE} must hold the App's private key, in PEM form") from None
