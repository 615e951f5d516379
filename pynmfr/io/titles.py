"""The well-known titles of columns and rows that are not data."""

import re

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
# Without a chromosome, each of these is as likely to be a sample.
COORDINATE = re.compile(r"(chrom|gene )?(start|end|stop|width)([ ._(]+(position|bp)\)?)?$", re.I)
# The second of each pair is a note only if the first is there too.
_COMPANIONS = {
    r"(gene )?(chr|chrom|chromosome)( name)?|seqnames": rf"{COORDINATE.pattern}|pos|position",
    _LENGTH: r"gc|copies",
    r"(row )?m ?z": r"rt|(row )?retention time",
}
_AXIS = re.compile(r"\b(time(stamp)?|wave ?(len|num)\w*|frequency|energy|shift|nm|ppm)s?\b")
# The exact titles of neighbouring columns that a format has beside its samples, and which of them
# name the rows.
_FORMATS: dict[str, list[int]] = {
    "label Group numOtus": [1],  # mothur
    "Type Subtype Indel_size Repeat_MH_size": [0, 1, 2, 3],  # PCAWG
    "N.Sequences N.Proteotypic.Sequences": [],  # DIA-NN
    **{header: [] for header in ("lfcSE stat", "logCPM LR", "logCPM F")},  # DESeq2 and edgeR
    **{header: [] for header in ("AveExpr t", "AveExpr F", "adj.P.Val B")},  # limma
}
# The rows in which HTSeq and STAR count the reads that belong to no gene, and that in which a
# PCL file weighs its samples.
COUNTERS = re.compile(
    r"(X?__)?(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)|EWEIGHT"
)
SUMMARY = re.compile(r"(grand |row |col(umn)? )?(totals?|sums?|means?|average):?|all", re.I)


def _plain(title: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", title.lower().replace("(s)", "")))


def known_titles(titles: list[str]) -> tuple[set[int], set[int], list[int] | None]:
    """Find the well-known titles, those of them that name no row, and any that a format's do."""
    plain, names = [*map(_plain, titles)], None

    def matching(pattern: str | re.Pattern[str]) -> set[int]:
        matches = re.compile(pattern).fullmatch
        return {j for j, title in enumerate(plain) if matches(title)}

    notes = matching(_NOTES)
    for first, second in _COMPANIONS.items():
        notes |= (found := matching(first)) and found | matching(second)
    for header, naming in _FORMATS.items():
        exact = header.split()
        if exact[0] in titles and titles[(j := titles.index(exact[0])) :][: len(exact)] == exact:
            notes, names = notes | {*range(j, j + len(exact))}, [j + k for k in naming] or names
    known = matching(_NAMES) | notes
    # WT_gene would be a corner, but not beside KO_gene.
    if (
        titles
        and is_corner(titles[0])
        and (not titles[0] or 1 in known or not any(map(is_corner, titles[1:2])))
    ):
        known.add(0)
    return known, notes, names


def is_corner(title: str) -> bool:
    """Tell whether a first column with this title holds names, whatever they look like."""
    words = _plain(title)
    is_name = any(map(_NAMES.fullmatch, (words, words.rpartition(" ")[2])))
    return is_name or words in ("otu", "asv") or not title.strip()


def is_axis(title: str) -> bool:
    """Recognise a quantity along which a signal is recorded."""
    return bool(_AXIS.search(_plain(title)))


def is_counter(name: str) -> bool:
    """Recognise one of those rows. The bare word "ambiguous" is not enough."""
    return name != "ambiguous" and bool(COUNTERS.fullmatch(name))
