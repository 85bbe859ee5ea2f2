"""What the routes read from a request: the parameters that they share, and a body up to a limit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Annotated, Generic, Literal, TypeVar, get_args

from fastapi import Depends, HTTPException, Path, Query, Request
from starlette.requests import ClientDisconnect

from reprieve.dashboard.readiness import Readiness
from reprieve.dashboard.waivers import FACETS, Filter, Sort, WaiverRow, in_order

T = TypeVar("T")
NO_NUL = r"^[^\x00]*$"  # PostgreSQL refuses it
MAX_NUMBER = 2**31 - 1

Number = Annotated[int, Path(ge=1, le=MAX_NUMBER)]
Name = Annotated[str, Query(min_length=1, max_length=16_000, pattern=NO_NUL)]
Words = Annotated[str, Query(max_length=16_000, pattern=NO_NUL, description="Words that must all occur, in any case")]
Around = Annotated[str | None, Query(max_length=16_000, description="A test, to get the part with its failure")]
Offset = Annotated[int, Query(ge=0, le=1_000_000)]
End = Annotated[int | None, Query(ge=0, le=2**53, description="The byte to end at; by default the last")]
_SEVERAL = "Give it again for each further value"
_Action = Literal["", "SKIP", "XFAIL"]
_Flag = Literal["", "overdue", "bug closed", "on parole"]
_CHOICES = {"state": ("", *Readiness), "action": get_args(_Action), "flag": get_args(_Flag)}
_Value = Annotated[str, Query(max_length=2000, description=_SEVERAL)]


@dataclass(frozen=True)
class Page(Generic[T]):
    """One part of a long list."""

    items: list[T]
    next: int | None  # the offset of the next page


@dataclass(frozen=True)
class _Paging:
    """Which part of a long list is wanted."""

    offset: Offset = 0
    limit: Annotated[int, Query(ge=1, le=1000)] = 100

    def read(self, fetch: Callable[[int, int], list[T]]) -> Page[T]:
        """`fetch` takes an offset and a limit."""
        items = fetch(self.offset, self.limit + 1)
        return Page(items[: self.limit], self.offset + self.limit if len(items) > self.limit else None)

    def cut(self, items: list[T]) -> Page[T]:
        return self.read(lambda offset, limit: items[offset : offset + limit])


@dataclass(frozen=True)
class _Search:
    """The filters and the order of the list of waivers."""

    request: Request
    q: Words = ""
    # Generated clients know these as single values, so `values` reads the rest.
    state: Annotated[Readiness | Literal[""], Query(description=_SEVERAL)] = ""
    owner: _Value = ""
    platform: _Value = ""
    bug: _Value = ""
    age: _Value = ""
    action: Annotated[_Action, Query(description=_SEVERAL)] = ""
    flag: Annotated[_Flag, Query(description=_SEVERAL)] = ""
    older_than: Annotated[str, Query(pattern=r"^[0-9]{0,6}$", description="A number of days")] = ""
    sort: Sort = Sort.LINE
    order: Literal["asc", "desc"] = "asc"

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if not set(self.values[name]).issubset(choices):
                raise HTTPException(422, f"each {name} must be one of: {', '.join(filter(None, choices))}")

    @property
    def values(self) -> dict[str, list[str]]:
        return {name: self.request.query_params.getlist(name) for name in FACETS}

    @property
    def query(self) -> dict[str, object]:
        """For a link that keeps it."""
        return {"q": self.q, **self.values, "older_than": self.older_than, "sort": self.sort, "order": self.order}

    @property
    def filter(self) -> Filter:
        days = int(self.older_than) if self.older_than else None
        return Filter(self.q, self.values, days)

    def among(self, rows: list[WaiverRow]) -> list[WaiverRow]:
        return in_order(self.filter.among(rows), self.sort, descending=self.order == "desc")


Paging = Annotated[_Paging, Depends()]
Search = Annotated[_Search, Depends()]


async def receive(request: Request, into: IO[bytes], most_bytes: int, refusal: str) -> None:
    too_large = HTTPException(413, refusal, headers={"Connection": "close"})
    if (stated := request.headers.get("content-length", "")).isdecimal() and int(stated[:20]) > most_bytes:
        raise too_large
    try:
        async for piece in request.stream():
            into.write(piece)
            if into.tell() > most_bytes:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short") from None
