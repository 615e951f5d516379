"""Families of titles: those that begin or end with the same words.

Whoever writes a table titles its samples alike. So the titles, and not the values, show which
columns of numbers belong together.
"""

import glob
import re
from collections import Counter, defaultdict
from fnmatch import filter as matching
from itertools import takewhile

Titles = dict[int, str]  # by the position of their column

# Up to five alike beside one unlike are common in tables of nothing but data: PM2.5, PM10, NO2,
# SO2, O3 and CO. So are a quarter of unlike titles, or ones that are scattered among the rest:
# a description stands before the samples, after them, or in one place between.
_LARGE, _MOST_STRAYS, _MOST_PLACES = 6, 1 / 4, 3
_MOST_TRIED = 50  # lists of names, which bounds the time for a very wide table


def _ends(title: str) -> tuple[str, str]:
    """Return the first and the last word, as patterns. All numbers are the same word."""
    words = re.findall(r"[^\W\d_]+|0", re.sub(r"\d[\d.,]*", "0", title)) or [title]
    return (f"{words[0]}*", f"*{words[-1]}") if words[1:] else (words[0], words[0])


def are_alike(title: str, other: str) -> bool:
    """Tell whether two titles begin or end with the same word."""
    return not {*_ends(title)}.isdisjoint(_ends(other))


def strays(titles: Titles, main: list[int]) -> set[int]:
    """Find the titles that are like none in the `main` block, or few beside a large family."""
    ends = {j: _ends(title) for j, title in titles.items()}

    def unlike(columns: list[int]) -> set[int]:
        usual = {end for j in columns for end in ends[j]}
        return {j for j in ends if usual.isdisjoint(ends[j])}

    ((commonest, _),) = Counter(end for pair in ends.values() for end in {*pair}).most_common(1)
    others = unlike([j for j in ends if commonest in ends[j]])
    are_few = len(others) <= min(_MOST_STRAYS * len(ends), len(ends) - _LARGE)
    are_together = sum(j - 1 not in others for j in others) <= _MOST_PLACES
    return unlike(main) | (others if are_few and are_together else set())


def measures(titles: Titles) -> tuple[list[list[int]], bool]:
    """Find families that go through the same names, as "iBAQ a, iBAQ b, Area a, Area b" do.

    Also tell whether they are phrases. If not, they may well be groups: "WT a, WT b, KO a, KO b".
    """
    places = {title: j for j, title in titles.items()}
    seen: Counter[str] = Counter()
    runs = defaultdict(list)  # the rest of the titles of neighbours that begin or end alike
    for k, title in enumerate(places):
        for gap in re.finditer("[ ._]+", title):
            start, end = title[: gap.start()], title[gap.end() :]
            for shared, name in (f"{start}*", end), (f"*{end}", start):
                seen[shared] += 1
                runs[shared, k - seen[shared]].append(name)

    def around(names: list[str]) -> tuple[list[str], list[tuple[str, str]]]:
        first = re.compile(rf"(.*[ ._]|){re.escape(names[0])}([ ._].*|)")
        sides = [(found[1], found[2]) for found in map(first.fullmatch, places) if found]
        return names, [(a, b) for a, b in sides if all(a + name + b in places for name in names)]

    tried = map(around, sorted(runs.values(), key=len, reverse=True)[:_MOST_TRIED])
    grids = [(names, sides) for names, sides in tried if names[1:] and sides[1:]]
    names, sides = max(grids, key=lambda grid: (len(grid[0]), len(grid[1])), default=([], []))
    phrases = [*map("".join, sides)]
    families = [[places[a + name + b] for name in names] for a, b in sides]
    # Where each sample's measures stand together, it is the samples that have digits.
    if not re.search(r"\d", "".join(names)) and all(re.search(r"\d", p) for p in phrases):
        names, phrases, families = phrases, names, [*map(list, zip(*families, strict=True))]
    are_phrases = any(re.search(r"[^\W\d]\W+[^\W\d]", phrase) for phrase in phrases)
    if len({re.sub(r"\d+", "", phrase) for phrase in phrases}) == 1:  # numbered replicates
        return [], False
    has_spaces = " " in "".join(names + phrases)
    return families, are_phrases and has_spaces and not "".join(names).isdecimal()


def _shared_start(titles: list[str]) -> str:
    """Return what all titles begin with, in whole words."""
    shared = takewhile(lambda letters: len({*letters}) == 1, zip(*titles, strict=False))
    return re.sub(r"(\d+|(?<=[ ._])[^\W_]+)$", "", "".join(letters[0] for letters in shared))


def selection(family: list[int], titles: Titles) -> str:
    """Spell the arguments that choose this family among the `titles`, and nothing else."""
    own = [titles[j] for j in family]
    start, end = _shared_start(own), _shared_start([title[::-1] for title in own])[::-1]
    for star in "*", "[0-9]*", "*[0-9]":
        for before, after in ("", end), (start, ""), (start, end):
            pattern = glob.escape(before) + star + glob.escape(after)
            if own[1:] and sorted(matching(titles.values(), pattern)) == sorted(own):
                return f"columns={pattern!r}"
    others = [titles[j] or j for j in sorted(titles.keys() - family)]
    if len(family) > max(_LARGE, len(others)) * 2:
        return f"columns='*', drop={others}"
    return f"columns={[titles[j] or j for j in family]}"
