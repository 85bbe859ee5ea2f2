"""`/webhook`: verify, store and answer. All other work is the workers'."""

import hashlib
import hmac
import io
import json
import logging
from urllib.parse import parse_qs

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from reprieve.bot.context import Bot
from reprieve.bot.intake import NotAWebhook, Receipt, take_webhook
from reprieve.errors import ReprieveError
from reprieve.web.parameters import receive

log = logging.getLogger("reprieve.web")

SECRET_VARIABLE = "REPRIEVE_WEBHOOK_SECRET"
MAX_BODY_BYTES = 5 * 1024 * 1024


def webhook_routes(bot: Bot | None, secret: str) -> APIRouter:
    router = APIRouter()

    @router.post("/webhook", status_code=202, include_in_schema=False)
    async def webhook(request: Request) -> dict[str, str]:
        if not secret:
            raise HTTPException(401, f"every webhook is refused until the server has {SECRET_VARIABLE}")
        await receive(request, file := io.BytesIO(), MAX_BODY_BYTES, "a webhook can have at most 5 MB")
        body = file.getvalue()
        signature = hmac.new(secret.encode(errors="surrogateescape"), body, hashlib.sha256).hexdigest()
        expected = f"sha256={signature}".encode()
        if not hmac.compare_digest(expected, request.headers.get("x-hub-signature-256", "").encode()):
            raise HTTPException(401, "X-Hub-Signature-256 is missing or wrong")
        payload = _parse(body)
        try:
            receipt = await run_in_threadpool(take_webhook, bot, payload) if bot else Receipt.IGNORED
        except NotAWebhook as error:
            raise HTTPException(400, str(error)) from None
        except ReprieveError as error:
            log.warning("a webhook was not stored", extra={"facts": {"cause": str(error)}})
            raise HTTPException(503, "it was not stored; the next refresh will find it") from None
        facts = {name: request.headers.get(f"x-github-{name}", "")[:100] for name in ("event", "delivery")}
        log.info("webhook", extra={"facts": facts | {"receipt": receipt}})
        if receipt is Receipt.FLOODED:
            raise HTTPException(429, "this user has sent too many commands in the last minute")
        return {"status": receipt}

    return router


def _parse(body: bytes) -> object:
    try:
        # A webhook can be set to send a form.
        payload = json.loads(parse_qs(body.decode())["payload"][0] if body.startswith(b"payload=") else body)
    except (KeyError, RecursionError, ValueError):
        payload = None
    if not isinstance(payload, dict):
        raise HTTPException(400, "the body is not a JSON object")
    return payload
