"""The caps that nobody logged, found once and over all records, whatever a report's filters."""

from dataclasses import dataclass, replace

from audit.stats.arrays import Arrays, runs
from audit.stats.ceilings import SMALLEST_CEILING, Pile, find_piles, roundness, shortest_telling_run
from audit.store.database import as_json
from audit.store.library import Library
from audit.store.scope import Scope

FOREVER = 2**62
_ALWAYS = ((-FOREVER, FOREVER),)
_STRAY_LONGER = 0.03  # this many longer answers, for each in a pile, still leave it a ceiling
# A repeated prompt or a stock reply also makes a spike, often in one burst. So where longer answers get through
# and no cut is logged, a pile needs this many answers, and this share of the longer ones.
_MORE_THAN_REPEATS = 12
_TELLING_SHARE = 0.02
_LONGER_THAN_STOCK = 100


@dataclass(frozen=True)
class Ceiling:
    route_model: int
    pile: Pile
    periods: tuple[tuple[int, int], ...] = ()  # microseconds since 1970 in which nothing longer got through
    telling_run: int | None = None  # if the periods must be searched for: the answers in a row that make one
    is_shared: bool = False  # it may be one caller's cap, beside others that let longer answers through


@dataclass(frozen=True)
class Ceilings:
    found: list[Ceiling]
    caps_reached: dict[int, int]  # for each route and model, about how many caps its answers ran into


def infer_ceilings(library: Library) -> Ceilings:
    tallies = list(runs(library.database.arrays(library.ready("from lengths_by_model")), "route_model"))
    found = [
        _judged(route_model, pile, tally)
        for route_model, tally in tallies
        for pile in find_piles(tally["length"], tally["finished"], tally["cut"], len(tallies))
        if pile.cap >= SMALLEST_CEILING
    ]
    reached = {key: max(int((tally["records"] > tally["finished"] + tally["cut"]).sum()), 1) for key, tally in tallies}
    return Ceilings(_dated(library, found), reached)


def _judged(route_model: int, pile: Pile, tally: Arrays) -> Ceiling:
    size, longer = pile.finished + pile.cut, int(tally["records"][tally["length"] > pile.highest].sum())
    if longer <= _STRAY_LONGER * size:
        return Ceiling(route_model, pile, _ALWAYS)
    is_large = size >= max(_MORE_THAN_REPEATS, _TELLING_SHARE * longer)
    # Callers with different caps can share a route, but then the pile must stand far above chance.
    is_shared = pile.has_excess and (pile.cut > 1 or (is_large and roundness(pile.cap) >= 2 and pile.cap >= 200))
    run = None
    if pile.cut:
        run = shortest_telling_run(size, longer)
    elif roundness(pile.cap) > 0 and (is_large or pile.cap >= _LONGER_THAN_STOCK):
        run = max(shortest_telling_run(size, longer), _MORE_THAN_REPEATS)
    return Ceiling(route_model, pile, (), run, is_shared)


def _dated(library: Library, found: list[Ceiling]) -> list[Ceiling]:
    wanted = [
        {**vars(ceiling.pile), "pile": i, "route_model": ceiling.route_model, "run": ceiling.telling_run}
        for i, ceiling in enumerate(found)
        if ceiling.telling_run
    ]
    if not wanted:
        return found
    dated, inside = list(found), {}
    statement = library.ready("from ceiling_periods($scope, $wanted, $forever)")
    for row in library.database.fetch(statement, scope=Scope().bound(), wanted=as_json(wanted), forever=FOREVER):
        i = row["pile"]
        dated[i] = replace(dated[i], periods=(*dated[i].periods, (row["since_us"], row["until_us"])))
        inside[i] = row["in_periods"]
    for i, ceiling in enumerate(dated):
        left_over = ceiling.pile.finished + ceiling.pile.cut - inside.get(i, 0)
        is_mostly_outside = not ceiling.periods or left_over > 10 * ceiling.pile.expected + 10
        if ceiling.telling_run and ceiling.is_shared and is_mostly_outside:
            dated[i] = replace(ceiling, periods=_ALWAYS)
    return dated
