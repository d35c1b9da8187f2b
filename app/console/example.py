"""The example file: the diabetes data of Efron, Hastie, Johnstone and Tibshirani (2004)."""

from ..services.workspace import Workspace


def diabetes_csv(workspace: Workspace) -> str:
    """Runs in a worker. scikit-learn ships the data, so the wheel needs no copy of its own."""
    from sklearn.datasets import load_diabetes

    diabetes = load_diabetes(scaled=False)
    rows = (
        [f"{cell:g}" for cell in (*row, target)]
        for row, target in zip(diabetes.data, diabetes.target, strict=True)
    )
    return "".join(",".join(row) + "\n" for row in ([*diabetes.feature_names, "progression"], *rows))
