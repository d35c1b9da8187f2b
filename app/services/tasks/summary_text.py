"""The summary table as text, laid out as R prints a linear model."""

from math import isnan
from typing import Any

_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
_SMALLEST_P = 2e-16


def summary_text(summary: dict[str, Any]) -> str:
    tail = 50 * (1 - summary["level"])
    rows = [["", "Estimate", "Std. Error", "t value", "Pr(>|t|)", "", f"{tail:g} %", f"{100 - tail:g} %"]]
    for place, term in enumerate(summary["terms"]):
        is_intercept = place == 0 and summary["fit_intercept"]
        name = "(Intercept)" if is_intercept else "".join(c if c.isprintable() else " " for c in term["name"])
        stars = next((stars for bound, stars in _STARS if term["p"] < bound), "")
        estimates = (_number(term["estimate"], ".6g"), _number(term["se"], ".6g"), _number(term["t"], ".3f"))
        bounds = (_number(term["lower"], ".6g"), _number(term["upper"], ".6g"))
        rows.append([name, *estimates, _p(term["p"]), stars.ljust(3), *bounds])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    shown = {name: _number(summary[name], ".4g") for name in ("residual_sd", "r2", "adj_r2", "f")}
    robust = (
        "" if summary["covariance"] == "classical" else f" ({summary['covariance'].upper()} standard errors)"
    )
    response = f"log({summary['target']!r})" if summary.get("scale") == "log" else repr(summary["target"])
    lines = [
        f"Model {summary['model']}: {response} on {summary['n_samples']:,} rows",
        "",
        f"Coefficients{robust}:",
        *table,
        "---",
        "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1",
        "",
        f"Residual standard error: {shown['residual_sd']} on {summary['df_residual']} degrees of freedom",
        f"Multiple R-squared: {shown['r2']},  Adjusted R-squared: {shown['adj_r2']}",
        f"F-statistic: {shown['f']} on {summary['df_model']} and {summary['df_residual']} DF,  "
        f"p-value: {_p(summary['f_p'])}",
        f"AIC: {_number(summary['aic'], '.2f')},  BIC: {_number(summary['bic'], '.2f')}",
    ]
    return "\n".join(lines) + "\n"


def _number(value: float, form: str) -> str:
    return "NA" if isnan(value) else format(value, form)


def _p(value: float) -> str:
    return f"< {_SMALLEST_P:g}" if value < _SMALLEST_P else _number(value, ".3g")
