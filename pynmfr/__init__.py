"""Non-negative matrix factorisation with the interface, and the answers, of R's NMF."""

from typing import TYPE_CHECKING

# Each line is one public name. "as" tells type checkers that it is exported.
from pynmfr import parity as parity
from pynmfr import text as text
from pynmfr.analysis.catalogues import matchBasis as matchBasis
from pynmfr.analysis.clusters import entropy as entropy
from pynmfr.analysis.clusters import predict as predict
from pynmfr.analysis.clusters import purity as purity
from pynmfr.analysis.consensus import connectivity as connectivity
from pynmfr.analysis.consensus import consensus as consensus
from pynmfr.analysis.consensus import consensushc as consensushc
from pynmfr.analysis.consensus import cophcor as cophcor
from pynmfr.analysis.consensus import dispersion as dispersion
from pynmfr.analysis.deviance import deviance as deviance
from pynmfr.analysis.deviance import objective as objective
from pynmfr.analysis.equality import nmf_equal as nmf_equal
from pynmfr.analysis.features import extractFeatures as extractFeatures
from pynmfr.analysis.features import featureScore as featureScore
from pynmfr.analysis.measures import basiscor as basiscor
from pynmfr.analysis.measures import evar as evar
from pynmfr.analysis.measures import profcor as profcor
from pynmfr.analysis.measures import rss as rss
from pynmfr.analysis.measures import sparseness as sparseness
from pynmfr.analysis.scaling import nmfApply as nmfApply
from pynmfr.analysis.scaling import scale as scale
from pynmfr.analysis.scaling import scoef as scoef
from pynmfr.analysis.scores import basisScores as basisScores
from pynmfr.analysis.silhouette import silhouette as silhouette
from pynmfr.analysis.stability import ConsensusBasis as ConsensusBasis
from pynmfr.analysis.stability import consensusBasis as consensusBasis
from pynmfr.analysis.summaries import compare as compare
from pynmfr.analysis.summaries import summary as summary
from pynmfr.analysis.summaries import which_best as which_best
from pynmfr.analysis.survey import NMFRank as NMFRank
from pynmfr.analysis.transforms import nneg as nneg
from pynmfr.analysis.transforms import posneg as posneg
from pynmfr.analysis.transforms import randomize as randomize
from pynmfr.analysis.transforms import rposneg as rposneg
from pynmfr.api.annotation import annotate as annotate
from pynmfr.api.attribution import nmfAttribute as nmfAttribute
from pynmfr.api.extension import name as name
from pynmfr.api.extension import nmfArgs as nmfArgs
from pynmfr.api.extension import nmfCheck as nmfCheck
from pynmfr.api.extension import nmfFormals as nmfFormals
from pynmfr.api.extension import nmfWrapper as nmfWrapper
from pynmfr.api.extension import run as run
from pynmfr.api.extension import seed as seed
from pynmfr.api.extraction import nmfExtract as nmfExtract
from pynmfr.api.fitting import nmf as nmf
from pynmfr.api.fitting import nmfEstimateRank as nmfEstimateRank
from pynmfr.api.options import nmf_getOption as nmf_getOption
from pynmfr.api.options import nmf_options as nmf_options
from pynmfr.api.options import nmf_printOptions as nmf_printOptions
from pynmfr.api.options import nmf_resetOptions as nmf_resetOptions
from pynmfr.api.projection import project as project
from pynmfr.api.validation import nmfCrossValidate as nmfCrossValidate
from pynmfr.attribution.amounts import Attribution as Attribution
from pynmfr.data.expression_set import ExpressionSet as ExpressionSet
from pynmfr.data.table import Table as Table
from pynmfr.datasets.golub import esGolub as esGolub
from pynmfr.datasets.synthetic import syntheticNMF as syntheticNMF
from pynmfr.errors import NMFError as NMFError
from pynmfr.errors import NMFTypeError as NMFTypeError
from pynmfr.errors import NMFValueError as NMFValueError
from pynmfr.errors import NMFWarning as NMFWarning
from pynmfr.io.matrices import read_matrix as read_matrix
from pynmfr.io.rds import readRDS as readRDS
from pynmfr.io.rds import saveRDS as saveRDS
from pynmfr.io.store.archive import load as load
from pynmfr.io.store.archive import save as save
from pynmfr.io.writing import write_table as write_table
from pynmfr.models.accessors import basis as basis
from pynmfr.models.accessors import coef as coef
from pynmfr.models.accessors import coefficients as coefficients
from pynmfr.models.accessors import fit as fit
from pynmfr.models.accessors import fitted as fitted
from pynmfr.models.accessors import ibasis as ibasis
from pynmfr.models.accessors import icoef as icoef
from pynmfr.models.accessors import loadings as loadings
from pynmfr.models.accessors import metagenes as metagenes
from pynmfr.models.accessors import metaprofiles as metaprofiles
from pynmfr.models.accessors import misc as misc
from pynmfr.models.accessors import modelname as modelname
from pynmfr.models.accessors import nbasis as nbasis
from pynmfr.models.accessors import nmeta as nmeta
from pynmfr.models.accessors import offset as offset
from pynmfr.models.accessors import show as show
from pynmfr.models.accessors import smoothing as smoothing
from pynmfr.models.draws import rmatrix as rmatrix
from pynmfr.models.draws import rnmf as rnmf
from pynmfr.models.factory import nmfModel as nmfModel
from pynmfr.models.factory import nmfModels as nmfModels
from pynmfr.models.names import basisnames as basisnames
from pynmfr.models.names import colnames as colnames
from pynmfr.models.names import dimnames as dimnames
from pynmfr.models.names import featureNames as featureNames
from pynmfr.models.names import rownames as rownames
from pynmfr.models.names import sampleNames as sampleNames
from pynmfr.models.predicates import hasBasis as hasBasis
from pynmfr.models.predicates import hasCoef as hasCoef
from pynmfr.models.predicates import is_empty_nmf as is_empty_nmf
from pynmfr.models.predicates import is_nmf as is_nmf
from pynmfr.models.predicates import is_partial_nmf as is_partial_nmf
from pynmfr.models.standard import NMF as NMF
from pynmfr.models.standard import NMFstd as NMFstd
from pynmfr.models.term_accessors import bterms as bterms
from pynmfr.models.term_accessors import cterms as cterms
from pynmfr.models.term_accessors import ibterms as ibterms
from pynmfr.models.term_accessors import icterms as icterms
from pynmfr.models.term_accessors import iterms as iterms
from pynmfr.models.term_accessors import nbterms as nbterms
from pynmfr.models.term_accessors import ncterms as ncterms
from pynmfr.models.term_accessors import nterms as nterms
from pynmfr.models.variants import NMFns as NMFns
from pynmfr.models.variants import NMFOffset as NMFOffset
from pynmfr.plots.document import pdf as pdf
from pynmfr.plots.document import png as png
from pynmfr.plots.generic import plot as plot
from pynmfr.plots.heatmap import aheatmap as aheatmap
from pynmfr.plots.heatmap_contents import Heatmap as Heatmap
from pynmfr.plots.maps import basismap as basismap
from pynmfr.plots.maps import coefmap as coefmap
from pynmfr.plots.maps import consensusmap as consensusmap
from pynmfr.plots.maps import metaHeatmap as metaHeatmap
from pynmfr.plots.profiles import profplot as profplot
from pynmfr.plots.report import nmfReport as nmfReport
from pynmfr.ranks.extraction import Extraction as Extraction
from pynmfr.ranks.held_out import CrossValidation as CrossValidation
from pynmfr.rbase.counts import rmultinom as rmultinom
from pynmfr.rbase.hclust import Dendrogram as Dendrogram
from pynmfr.rbase.names import make_names as make_names
from pynmfr.rbase.random import rnorm as rnorm
from pynmfr.rbase.random import runif as runif
from pynmfr.rbase.random import set_seed as set_seed
from pynmfr.rbase.sampling import sample as sample
from pynmfr.results.accessors import algorithm as algorithm
from pynmfr.results.accessors import hasTrack as hasTrack
from pynmfr.results.accessors import isNMFfit as isNMFfit
from pynmfr.results.accessors import minfit as minfit
from pynmfr.results.accessors import niter as niter
from pynmfr.results.accessors import nrun as nrun
from pynmfr.results.accessors import residuals as residuals
from pynmfr.results.accessors import runtime as runtime
from pynmfr.results.accessors import runtime_all as runtime_all
from pynmfr.results.accessors import seeding as seeding
from pynmfr.results.accessors import seqtime as seqtime
from pynmfr.results.accessors import trackError as trackError
from pynmfr.results.collections import NMFList as NMFList
from pynmfr.results.fits import NMFfit as NMFfit
from pynmfr.results.fits import NMFfitX as NMFfitX
from pynmfr.results.fits import NMFfitX1 as NMFfitX1
from pynmfr.results.fits import NMFfitXn as NMFfitXn
from pynmfr.results.joining import c as c
from pynmfr.results.states import getRNG as getRNG
from pynmfr.results.states import getRNG1 as getRNG1
from pynmfr.results.states import rng1_equal as rng1_equal
from pynmfr.results.states import rng_equal as rng_equal
from pynmfr.results.states import setRNG as setRNG
from pynmfr.results.states import showRNG as showRNG
from pynmfr.solvers.objectives import nmfDistance as nmfDistance
from pynmfr.solvers.registry import canFit as canFit
from pynmfr.solvers.registry import existsNMFMethod as existsNMFMethod
from pynmfr.solvers.registry import getNMFMethod as getNMFMethod
from pynmfr.solvers.registry import is_mixed as is_mixed
from pynmfr.solvers.registry import nmfAlgorithm as nmfAlgorithm
from pynmfr.solvers.registry import nmfRegisterAlgorithm as nmfRegisterAlgorithm
from pynmfr.solvers.registry import removeNMFMethod as removeNMFMethod
from pynmfr.solvers.registry import setNMFMethod as setNMFMethod
from pynmfr.solvers.stopping import NMFStop as NMFStop
from pynmfr.solvers.stopping import nmf_stop_connectivity as nmf_stop_connectivity
from pynmfr.solvers.stopping import nmf_stop_iteration as nmf_stop_iteration
from pynmfr.solvers.stopping import nmf_stop_stationary as nmf_stop_stationary
from pynmfr.solvers.stopping import nmf_stop_threshold as nmf_stop_threshold
from pynmfr.solvers.strategy import NMFStrategy as NMFStrategy
from pynmfr.starts.registry import NMFSeed as NMFSeed
from pynmfr.starts.registry import existsNMFSeed as existsNMFSeed
from pynmfr.starts.registry import getNMFSeed as getNMFSeed
from pynmfr.starts.registry import nmfSeed as nmfSeed
from pynmfr.starts.registry import removeNMFSeed as removeNMFSeed
from pynmfr.starts.registry import setNMFSeed as setNMFSeed
from pynmfr.updates.afhals import afhals as afhals
from pynmfr.updates.compiled import nmf_update_euclidean_h as nmf_update_euclidean_h
from pynmfr.updates.compiled import nmf_update_euclidean_offset_h as nmf_update_euclidean_offset_h
from pynmfr.updates.compiled import nmf_update_euclidean_offset_w as nmf_update_euclidean_offset_w
from pynmfr.updates.compiled import nmf_update_euclidean_w as nmf_update_euclidean_w
from pynmfr.updates.compiled import nmf_update_KL_h as nmf_update_KL_h
from pynmfr.updates.compiled import nmf_update_KL_w as nmf_update_KL_w
from pynmfr.updates.fcnnls import fcnnls as fcnnls
from pynmfr.updates.in_numpy import nmf_update_brunet_R as nmf_update_brunet_R
from pynmfr.updates.in_numpy import nmf_update_euclidean_h_R as nmf_update_euclidean_h_R
from pynmfr.updates.in_numpy import (
    nmf_update_euclidean_offset_h_R as nmf_update_euclidean_offset_h_R,
)
from pynmfr.updates.in_numpy import (
    nmf_update_euclidean_offset_w_R as nmf_update_euclidean_offset_w_R,
)
from pynmfr.updates.in_numpy import nmf_update_euclidean_w_R as nmf_update_euclidean_w_R
from pynmfr.updates.in_numpy import nmf_update_KL_h_R as nmf_update_KL_h_R
from pynmfr.updates.in_numpy import nmf_update_KL_w_R as nmf_update_KL_w_R
from pynmfr.updates.in_numpy import nmf_update_lee_R as nmf_update_lee_R
from pynmfr.updates.in_numpy import nmf_update_ns_R as nmf_update_ns_R
from pynmfr.updates.in_numpy import nmf_update_offset_R as nmf_update_offset_R
from pynmfr.updates.iterations import nmf_update_brunet as nmf_update_brunet
from pynmfr.updates.iterations import nmf_update_lee as nmf_update_lee
from pynmfr.updates.iterations import nmf_update_ns as nmf_update_ns
from pynmfr.updates.iterations import nmf_update_offset as nmf_update_offset

__version__: str

if not TYPE_CHECKING:  # checkers cannot read a computed list, and would accept any attribute

    def __getattr__(name: str) -> str:
        if name != "__version__":
            raise AttributeError(f"module 'pynmfr' has no attribute {name!r}")
        from importlib.metadata import version  # slow to import, and to search

        return version("pynmfr")

    __all__ = [name for name, value in globals().items() if callable(value) and name[0] != "_"]
    __all__ += ["parity", "text"]
