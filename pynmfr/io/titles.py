"""The well-known titles of columns and rows that are not data."""

import re
from itertools import pairwise

# Titles, as `_plain` spells them: of columns that can name a row, and of those that cannot.
_NAMES = re.compile(
    r"((\D* )?(id|symbol)|(gene|probe|probeset|feature|transcript) ?(id|name)?|name|index)s?"
    r"|entrez.*|id ref|taxid|unnamed 0"
)
_LENGTH = r"((gene|transcript|tx|exon|exonic|cds|eff|effective) ?)?len(gth)?( bp| kb)?"
_NOTES = re.compile(
    r"(.* )?gc content|(gene )?strand|cytoband|gweight|description|notes?|comments?"
    r"|(gene|transcript|tx|exon) ?(width|size|start|end)( position| bp| kb)?|num exons"
    r"|basemean|log2foldchange|lfcse|logfc|logcpm|aveexpr|(adj )?p ?val(ue)?|padj|fdr"
)
# The second of each pair is as likely to be a sample, as Start is, unless the first is there too.
_COMPANIONS = {
    r"(gene )?(chr|chrom|chromosome)( name)?|seqnames": (
        r"(chrom|gene )?(start|end|stop)( position| bp)?|pos|position|width"
    ),
    _LENGTH: r"gc|copies",
    r"(row )?m ?z": r"rt|(row )?retention time",
}
# Beside one of these, a width is a measurement like the others.
_MEASUREMENT = re.compile(r"\b(height|depth|breadth|thickness|diameter|weight|area)\b")
# The statistics of DESeq2, edgeR and limma that only the title before them tells from a sample.
_STATISTICS = re.compile(r"lfcse/stat|logcpm/(lr|f)|aveexpr/[tf]|adj p val/b")
# Titles that a column of counts may have too: a word's, or a sample's such as GC.
_WORDS = re.compile(
    r"(id|gene|name|symbol|probe|feature|transcript|index|len|length|strand|description|note"
    r"|comment|chromosome|start|end|stop|position|width|copies)s?|gc|pos|rt",
    re.I,
)
# The rows in which HTSeq and STAR count the reads that belong to no gene, and that in which a
# PCL file weighs its samples.
COUNTERS = re.compile(
    r"(X?__)?(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)|EWEIGHT"
)
SUMMARY = re.compile(r"(grand |row |col(umn)? )?(totals?|sums?|means?|average):?|all", re.I)


def _plain(title: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", title.lower().replace("(s)", "")))


def known_titles(titles: list[str]) -> tuple[set[int], set[int]]:
    """Return the positions of the titles that announce names, and of those of other notes."""
    plain = [*map(_plain, titles)]

    def matching(pattern: str | re.Pattern[str]) -> set[int]:
        matches = re.compile(pattern).fullmatch
        return {j for j, title in enumerate(plain) if matches(title)}

    notes = matching(_NOTES)
    pairs = enumerate(map("/".join, pairwise(plain)), 1)
    notes |= {j for j, pair in pairs if _STATISTICS.fullmatch(pair)}
    for first, second in _COMPANIONS.items():
        if found := matching(first):
            notes |= found | matching(second)
    return matching(_NAMES), notes


def coordinate_titles(titles: list[str]) -> list[list[int]]:
    """Find each Width, and each Start with its End. Only their values tell them from samples."""
    plain = [_plain(title).removesuffix(" bp").removesuffix(" position") for title in titles]
    ends = ("start", "end"), ("start", "stop")
    spans = [[j, j + 1] for j, pair in enumerate(pairwise(plain)) if pair in ends]
    widths = [[j] for j, title in enumerate(plain) if title == "width"]
    return spans if widths and any(map(_MEASUREMENT.search, plain)) else spans + widths


def is_corner(title: str) -> bool:
    """Tell whether a first column with this title holds names, whatever they look like."""
    words = _plain(title)
    is_name = any(map(_NAMES.fullmatch, (words, words.rpartition(" ")[2])))
    return is_name or words in ("otu", "asv") or not title.strip()


def is_untitled(title: str) -> bool:
    """Recognise what R and pandas write above their row numbers."""
    return _plain(title) in ("", "unnamed 0", "index")


def counts_a_word(title: str, cells: list[str]) -> bool:
    """Tell the counts of a word such as "length" from lengths, which are seldom zero."""
    zeros = cells.count("0") + cells.count("0.0") if _WORDS.fullmatch(title) else 0
    return max(2, len(cells) / 10) <= zeros < len(cells)


def is_counter(name: str) -> bool:
    """Recognise one of those rows. The bare word "ambiguous" is not enough."""
    return name != "ambiguous" and bool(COUNTERS.fullmatch(name))
