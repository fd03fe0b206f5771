"""Six workloads in MCPower (`pip install mcpower`), a Rust engine for power by simulation.

Usage: python mcpower_peer.py WORKLOAD. It prints the power, and stores no replicate.
"""

import sys

from mcpower import MCPower


def linear():
    return MCPower("y = x + z").set_effects("x=0.2, z=0.3"), 200, 2_000_000, {}


def binary():
    model = MCPower("y = x + z", family="logit").set_effects("x=0.3, z=0.3")
    return model.set_baseline_probability(0.3), 200, 800_000, {}


def cluster_trial():
    model = MCPower("y = x + z + (1|g)", family="lme").set_effects("x=0.3, z=0.3")
    return (
        model.set_cluster("g", ICC=0.1, n_clusters=20, cluster_level_vars=["x"]),
        400,
        400_000,
        {},
    )


def random_slopes():
    model = MCPower("y = x + z + (1 + x|g)", family="lme").set_effects("x=0.2, z=0.3")
    slopes = {"random_slopes": ["x"], "slope_variance": 0.1, "slope_intercept_corr": 0.3}
    return model.set_cluster("g", ICC=0.3, n_clusters=30, **slopes), 300, 250_000, {}


def crossed():
    model = MCPower("y = x + (1|s) + (1|i)", family="lme").set_effects("x=0.1")
    model.set_cluster("s", ICC=0.2, n_clusters=24).set_cluster("i", ICC=0.1, n_clusters=24)
    return model, 576, 80_000, {}


def cluster_binary():
    model = MCPower("y = x + z + (1|g)", family="logit").set_effects("x=0.3, z=0.3")
    model.set_baseline_probability(0.3).set_cluster(
        "g", ICC=0.1, n_clusters=20, cluster_level_vars=["x"]
    )
    return model, 400, 20_000, {"df_method": "asymptotic"}


model, size, replicates, options = globals()[sys.argv[1]]()
found = model.find_power(
    size, n_sims=replicates, target_test="x", verbose=False, progress_callback=False, **options
)
print(f"{sys.argv[1]}: {found['power_uncorrected'][0][0]:.4f}")
