"""The methods paragraph of a result, and the works that it cites."""

from typing import TypedDict

from workbench.api import Alignment, Census

_WORKS = {
    "Adams, 2014a": "Adams, D. C. (2014a). A generalized K statistic for estimating phylogenetic signal from shape"
    " and other high-dimensional multivariate data. Systematic Biology 63, 685–697.",
    "Adams, 2014b": "Adams, D. C. (2014b). A method for assessing phylogenetic least squares models for shape and"
    " other high-dimensional multivariate data. Evolution 68, 2675–2688.",
    "Adams, 2016": "Adams, D. C. (2016). Evaluating modularity in morphometric data: challenges with the RV"
    " coefficient and a new test measure. Methods in Ecology and Evolution 7, 565–572.",
    "Bland and Altman, 1986": "Bland, J. M., and Altman, D. G. (1986). Statistical methods for assessing agreement"
    " between two methods of clinical measurement. The Lancet 327, 307–310.",
    "Chen et al., 2010": "Chen, Y., Wiesel, A., Eldar, Y. C., and Hero, A. O. (2010). Shrinkage algorithms for MMSE"
    " covariance estimation. IEEE Transactions on Signal Processing 58, 5016–5029.",
    "Collyer and Adams, 2018": "Collyer, M. L., and Adams, D. C. (2018). RRPP: an R package for fitting linear"
    " models to high-dimensional data using residual randomization. Methods in Ecology and Evolution 9, 1772–1779.",
    "Drake and Klingenberg, 2008": "Drake, A. G., and Klingenberg, C. P. (2008). The pace of morphological change:"
    " historical transformation of skull shape in St Bernard dogs. Proceedings of the Royal Society B 275, 71–76.",
    "Fruciano, 2016": "Fruciano, C. (2016). Measurement error in geometric morphometrics. Development Genes and"
    " Evolution 226, 139–158.",
    "Goodall, 1991": "Goodall, C. (1991). Procrustes methods in the statistical analysis of shape. Journal of the"
    " Royal Statistical Society B 53, 285–339.",
    "Holm, 1979": "Holm, S. (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of"
    " Statistics 6, 65–70.",
    "Klingenberg et al., 2002": "Klingenberg, C. P., Barluenga, M., and Meyer, A. (2002). Shape analysis of"
    " symmetric structures: quantifying variation among individuals and asymmetry. Evolution 56, 1909–1920.",
    "McGraw and Wong, 1996": "McGraw, K. O., and Wong, S. P. (1996). Forming inferences about some intraclass"
    " correlation coefficients. Psychological Methods 1, 30–46.",
    "Rohlf and Corti, 2000": "Rohlf, F. J., and Corti, M. (2000). Use of two-block partial least-squares to study"
    " covariation in shape. Systematic Biology 49, 740–753.",
    "Sidlauskas, 2008": "Sidlauskas, B. (2008). Continuous and arrested morphological diversification in sister"
    " clades of characiform fishes: a phylomorphospace approach. Evolution 62, 3135–3156.",
}


class MethodsFields(TypedDict):
    """The two fields of `Findings` that `methods_of` fills."""

    methods: str
    references: list[str]


def methods_of(census: Census, alignment: Alignment | None, *sentences: str) -> MethodsFields:
    """Where the points came from, how they were aligned, and then an analysis's own sentences."""
    sources = {
        "placed by hand": census.placed,
        "proposed by a model and reviewed by a person": census.accepted,
        "proposed by a model and not reviewed": census.proposed,
    }
    origin = "; ".join(
        how if count == census.used else f"{how} on {count}" for how, count in sources.items() if count
    )
    left_out = f" Another {len(census.left_out)} were left out." if census.left_out else ""
    opening = f"The sample had {census.used} specimens, with landmarks {origin}.{left_out}"
    paragraph = " ".join(filter(None, [opening, alignment.methods if alignment else "", *sentences]))
    works = {**_WORKS, **(alignment.references if alignment else {})}
    return {
        "methods": paragraph,
        "references": sorted(work for cited, work in works.items() if cited in paragraph),
    }
