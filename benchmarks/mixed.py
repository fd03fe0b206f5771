"""Check mixed models on all the awkward designs for which R's answers are stored.

python -m benchmarks.mixed
"""

from tests.library.models.mixed import designs, test_against_r


def check_agreement():
    test_against_r.test_awkward_linear_designs(designs.LINEAR_SEEDS)
    test_against_r.test_satterthwaite_in_awkward_designs(designs.LINEAR_SEEDS)
    test_against_r.test_kenward_roger_in_awkward_designs(designs.LINEAR_SEEDS)
    test_against_r.test_awkward_generalized_designs(designs.GENERALIZED_SEEDS)
    for kind, seeds in ("linear", designs.LINEAR_SEEDS), ("generalized", designs.GENERALIZED_SEEDS):
        same = len(test_against_r.at_the_same_maximum(kind, seeds))
        warned = sum(
            test_against_r.EXPECTED[f"{kind} {seed}"]["default_warns"][0] for seed in seeds
        )
        print(
            f"{kind}: all {len(seeds)} converge, where lme4 warns in {warned}. "
            f"{same} agree, and {len(seeds) - same} have a higher likelihood than R's."
        )


if __name__ == "__main__":
    check_agreement()
