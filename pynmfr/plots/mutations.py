"""The kinds of mutation that features' labels spell, in the order and colours of COSMIC's plots."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Mutation(NamedTuple):
    """Mutations sort in the order in which they are drawn."""

    group: int
    label: str  # under its bar


class Group(NamedTuple):
    """Neighbouring bars of one colour. Neighbouring groups may share a title."""

    title: str
    colour: Any
    mark: str = ""  # what tells it from the others of its title


_CHANGES = {
    "C>A": "#03BDEF",
    "C>G": "#010101",
    "C>T": "#E42926",
    "T>A": "#CBCACA",
    "T>C": "#A2CF63",
    "T>G": "#ECC7C5",
}
_PAIRS = {
    "AC": "#03BDEF",
    "AT": "#0366CC",
    "CC": "#A2CF63",
    "CG": "#016601",
    "CT": "#FF9999",
    "GC": "#E42926",
    "TA": "#FFB266",
    "TC": "#FF8001",
    "TG": "#CC99FF",
    "TT": "#4C0199",
}
# By the event and its place, a title and the colours: of C and T, or of each length from 2.
_INDELS = {
    ("DEL", "1"): ("1 bp deletion", "#FDBE6F", "#FF8002"),
    ("INS", "1"): ("1 bp insertion", "#B0DD8B", "#36A12E"),
    ("DEL", "R"): ("Deletion at repeats (bp)", "#FDCAB5", "#FC8A6A", "#F14432", "#BC191A"),
    ("INS", "R"): ("Insertion at repeats (bp)", "#D0E1F2", "#94C4DF", "#4A98C9", "#1764AB"),
    ("DEL", "M"): ("Microhomology", "#E2E2EF", "#B6B6D8", "#8683BD", "#62409B"),
}
_INDEL_GROUPS = {
    (event, place, mark): Group(title, colour, mark)
    for (event, place), (title, *colours) in _INDELS.items()
    for mark, colour in zip("CT" if place == "1" else ("2", "3", "4", "5+"), colours, strict=True)
}

# Spellings, with a space for any punctuation. L and R are the bases to the left and the right of
# the base O, which becomes N. Of doublets, OP becomes NM.
_SUBSTITUTIONS = (
    "L O N R",  # A[C>A]A
    "O N LOR",  # C>A:ACA
    "O N at LOR",
    "LOR O N",  # ACA:C>A
    "LOR LNR",  # ACA>AAA
    "LOR N",  # ACA>A
    "ON L R",  # CA A.A
    "LORN",  # ACAA
)
_DOUBLETS = "OP NM", "OPNM"  # AC>CA, ACCA
_INDEL_SPELLINGS = (
    r"X?(?P<length>[1-5]) (?P<event>DEL|INS) (?P<place>[CTRM]) (?P<count>[0-5])",  # 1:Del:C:0
    r"(?P<event>DEL|INS) (?P<place>C|T|REPEATS|MH) (?P<length>[1-5]) (?P<count>[0-5])",  # DEL:C:1:0
)


def _pattern(spelling: str) -> str:
    """Make each capital match a base: the same one, where it repeats."""

    def base(letter: re.Match[str]) -> str:
        is_first = spelling.index(letter[0]) == letter.start()
        return f"(?P<{letter[0]}>[ACGT])" if is_first else f"(?P={letter[0]})"

    return re.sub("[A-Z]", base, spelling)


def _substitution(L: str, O: str, N: str, R: str) -> Mutation | None:  # noqa: E741
    change = f"{O}>{N}"
    return Mutation(list(_CHANGES).index(change), L + O + R) if change in _CHANGES else None


def _doublet(O: str, P: str, N: str, M: str) -> Mutation | None:  # noqa: E741
    is_doublet = O + P in _PAIRS and O != N and P != M
    return Mutation(list(_PAIRS).index(O + P), N + M) if is_doublet else None


def _indel(event: str, place: str, length: str, count: str) -> Mutation | None:
    key = (event, "1", place) if length == "1" else (event, place[0], length.replace("5", "5+"))
    if key not in _INDEL_GROUPS:
        return None
    # Labels count the repeats beside a deleted one, and plots count that one too.
    repeats = int(count) + (event == "DEL" and place[0] != "M")
    return Mutation(list(_INDEL_GROUPS).index(key), f"{repeats}{'+' * (count == '5')}")


class _Kind(NamedTuple):
    patterns: Sequence[str]
    read: Callable[..., Mutation | None]
    groups: list[Group]
    size: int


_KINDS = (
    _Kind(
        [_pattern(spelling) for spelling in _SUBSTITUTIONS],
        _substitution,
        [Group(*entry) for entry in _CHANGES.items()],
        96,
    ),
    _Kind(
        [_pattern(spelling) for spelling in _DOUBLETS],
        _doublet,
        [Group(f"{pair}>NN", colour) for pair, colour in _PAIRS.items()],
        78,
    ),
    _Kind(_INDEL_SPELLINGS, _indel, list(_INDEL_GROUPS.values()), 83),
)


def read_mutations(labels: Sequence[Any]) -> tuple[list[Mutation], list[Group]] | None:
    """Return the mutation of each label and the groups, if all are of one kind and spelling."""
    if len(labels) > max(kind.size for kind in _KINDS):
        return None
    words = [" ".join(re.findall(r"[^\W_]+", str(label).upper())) for label in labels]
    for kind in _KINDS:
        # Four bare letters may be a substitution, a doublet or any motif: only most of a set tell.
        if " " not in words[0] and 2 * len(words) <= kind.size:
            continue
        for pattern in kind.patterns:
            matches = (re.fullmatch(pattern, word, re.IGNORECASE) for word in words)
            read = [kind.read(**match.groupdict()) for match in matches if match]
            mutations = [mutation for mutation in read if mutation is not None]
            if len(set(mutations)) == len(words):
                return mutations, kind.groups
    return None
