"""Finding items by id or title."""

import asyncio
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from fastapi import APIRouter, Query

from nextpick.core.catalogue import Catalogue
from nextpick.core.vocabulary import UNKNOWN
from nextpick.serving import schemas
from nextpick.serving.service import Service

MOST_FOUND = 20
BLOCK_ITEMS = 20_000
# Unicode does not split these into a plain letter and a mark.
_PLAIN = {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "\u03c2": "\u03c3"}


def folded(texts: list[str]) -> pa.Array:
    """Each text's words, in lower case and with no accents, with one space between them."""
    plain = pc.utf8_lower(pc.utf8_normalize(pa.array(texts, pa.string()), "NFKD"))
    for letter, spelling in _PLAIN.items():
        plain = pc.replace_substring(plain, letter, spelling)
    plain = pc.replace_substring_regex(plain, r"[\pM'\x{2019}.*]", "")  # as in Schindler's, E.T. and M*A*S*H
    plain = pc.replace_substring_regex(plain, r"[\pP\pZ\pC]{2,}|[\pP\pC]|[^\PZ ]", " ")
    return pc.utf8_trim(plain, " ")


class _Block:
    """A run of the catalogue's items, each as the text " id \\n title "."""

    def __init__(self, ids: list[str], titles: list[str]) -> None:
        self.source = ids, titles
        self._texts = pc.binary_join_element_wise("", folded(ids), "\n", folded(titles), "", " ")

    def best(self, query: str) -> list[tuple[int, int, int]]:
        """The best items that hold every word, as (minus their points, their length, their place)."""
        words = sorted(set(query.split()), key=len, reverse=True)
        texts, places = self._texts, np.arange(len(self._texts))
        for word in words:
            has_word = _holds(texts, word)
            texts, places = texts.filter(has_word), places[has_word]
        if not len(places):
            return []
        points = sum(_holds(texts, form).astype(int) for word in words for form in (f" {word}", f" {word} "))
        points += pc.starts_with(texts, f" {query} \n").to_numpy(zero_copy_only=False)
        keys = np.stack([-points, pc.binary_length(texts).to_numpy(), places])
        return list(map(tuple, keys.T[np.lexsort(keys[::-1])[:MOST_FOUND]].tolist()))


class ItemIndex:
    """It is kept in blocks, so that a change to a few titles does not fold all the others again."""

    def __init__(self) -> None:
        self._catalogue: Catalogue | None = None
        self._blocks: dict[int, _Block] = {}  # by the number of the first item

    def find(self, catalogue: Catalogue, text: str) -> list[str]:
        """The best ids: the exact one, then whole words before parts of words, and short titles first."""
        ids = catalogue.ids.ids
        if not text.strip():
            return ids[:MOST_FOUND]
        codes = [catalogue.ids.code(text)]
        if query := folded([text])[0].as_py():
            self._follow(catalogue)
            found = [
                (*rank, first + place)
                for first, block in self._blocks.items()
                for *rank, place in block.best(query)
            ]
            codes += [code for *_, code in sorted(found)]
        return [ids[code] for code in dict.fromkeys(codes) if code != UNKNOWN][:MOST_FOUND]

    def _follow(self, catalogue: Catalogue) -> None:
        if catalogue is self._catalogue:
            return
        blocks = {}
        for first in range(0, len(catalogue), BLOCK_ITEMS):
            ids = catalogue.ids.ids[first : first + BLOCK_ITEMS]
            titles = catalogue.titles[first : first + BLOCK_ITEMS] if catalogue.titles else [""] * len(ids)
            old = self._blocks.get(first)
            blocks[first] = old if old and old.source == (ids, titles) else _Block(ids, titles)
        self._catalogue, self._blocks = catalogue, blocks


def search_routes(service: Service) -> APIRouter:
    routes, index, one_at_a_time = APIRouter(), ItemIndex(), asyncio.Lock()

    @routes.get("/items", response_model=list[schemas.Item], response_model_exclude_none=True)
    async def items(search: Annotated[str, Query(max_length=200)] = "") -> Any:
        """Up to 20 items whose id or title holds each word, in any order, case or accents. Best first."""
        await service.catch_up()
        # A catalogue is replaced and never changed, so a thread may read it while lists are being made.
        async with one_at_a_time:
            found = await asyncio.to_thread(index.find, service.model.catalogue, search)
        return [service.champion.described(item) for item in found]

    return routes


def _holds(texts: pa.Array, part: str) -> np.ndarray:
    return pc.match_substring(texts, part).to_numpy(zero_copy_only=False)
