"""Measures' names as words."""

_WORDS = {
    "bias_eliminated_coverage": "Bias-eliminated coverage",
    "empirical_se": "Empirical SE",
    "failure": "Failure rate",
    "mae": "MAE",
    "model_se": "Model SE",
    "mse": "MSE",
    "rejection": "Rejection rate",
    "relative_se_error": "Relative error of the model SE",
    "rmse": "RMSE",
    "sd": "SD",
}


def measure_words(name: str) -> str:
    return _WORDS.get(name, name if "(" in name else name.replace("_", " ").capitalize())
