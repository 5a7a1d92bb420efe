"""The works that a methods paragraph may cite."""

WORKS = {
    "gaussian process": "C. E. Rasmussen and C. K. I. Williams, Gaussian Processes for Machine "
    "Learning, MIT Press (2006). doi:10.7551/mitpress/3206.001.0001",
    "yeo-johnson": "I.-K. Yeo and R. A. Johnson, A new family of power transformations to improve "
    "normality or symmetry, Biometrika 87, 954-959 (2000). doi:10.1093/biomet/87.4.954",
    "expected improvement": "D. R. Jones, M. Schonlau and W. J. Welch, Efficient global "
    "optimization of expensive black-box functions, Journal of Global Optimization 13, 455-492 "
    "(1998). doi:10.1023/A:1008306431147",
    "hypervolume": "K. Yang, M. Emmerich, A. Deutz et al., Efficient computation of expected "
    "hypervolume improvement using box decomposition algorithms, Journal of Global Optimization "
    "75, 3-34 (2019).",
    "botorch": "M. Balandat, B. Karrer, D. R. Jiang, S. Daulton, B. Letham, A. G. Wilson and "
    "E. Bakshy, BoTorch: a framework for efficient Monte-Carlo Bayesian optimization, Advances in "
    "Neural Information Processing Systems 33 (2020). arXiv:1910.06403",
    "sane": "Biswas, Vasudevan, Pant, Takeuchi, Funakubo and Liu, SANE: strategic autonomous "
    "non-smooth exploration for multiple optima discovery, Digital Discovery (2025). "
    "doi:10.1039/D4DD00299G",
    "ballet": "Zhang, Song, Bowden, Ladd, Yue, Desautels and Chen, Learning regions of interest "
    "for Bayesian optimization with adaptive level-set estimation, ICML (2023).",
    "nuts": "M. D. Hoffman and A. Gelman, The No-U-Turn sampler: adaptively setting path lengths "
    "in Hamiltonian Monte Carlo, Journal of Machine Learning Research 15, 1593-1623 (2014).",
    "arpls": "S.-J. Baek, A. Park, Y.-J. Ahn and J. Choo, Baseline correction using asymmetrically "
    "reweighted penalized least squares smoothing, Analyst 140, 250-257 (2015). "
    "doi:10.1039/C4AN01061B",
    "successive projection": "N. Gillis and S. A. Vavasis, Fast and robust recursive algorithms "
    "for separable nonnegative matrix factorization, IEEE Transactions on Pattern Analysis and "
    "Machine Intelligence 36, 698-714 (2014). doi:10.1109/TPAMI.2013.226",
    "nnls": "C. Lawson and R. J. Hanson, Solving Least Squares Problems, SIAM (1995). "
    "doi:10.1137/1.9781611971217",
}


def numbered(text: str) -> str:
    """A text whose marks from `cite` have become numbers, followed by the works that they mean."""
    cited = sorted((key for key in WORKS if cite(key) in text), key=lambda k: text.index(cite(k)))
    for number, key in enumerate(cited, 1):
        text = text.replace(cite(key), f"[{number}]")
    listed = "".join(f"[{number}] {WORKS[key]}\n" for number, key in enumerate(cited, 1))
    return f"{text}\n\n{listed}"


def cite(key: str) -> str:
    """A mark that stands for one of the works."""
    return f"\0{list(WORKS).index(key)}\0"
