"""cuML without a device: scikit-learn does the work, behind cuML's own names and habits.

The real package needs a driver to import, so parameters are checked against its source.
"""

import ast
import re
import sys
from functools import cache
from types import ModuleType

import numpy as np

from tests.support.needs import missing
from tests.support.reference import FOLDER


@cache
def source(name):
    path = FOLDER / "cuml" / name
    if not path.is_file():
        missing("checking calls to cuML needs its source, which scripts/test installs")
    return path.read_text(encoding="utf-8")


def real_defaults(name, **parameters):
    """The real constructor's parameters with these filled in. Unknown ones are an error."""
    header = re.search(r"def __init__\(.*?\n    \):", source(name), re.DOTALL)[0]
    signature = ast.parse(f"{header} pass").body[0].args
    defaults = {
        argument.arg: ast.literal_eval(default)
        for argument, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True)
    }
    if unknown := set(parameters) - set(defaults):
        raise TypeError(f"cuML's {name} takes no {unknown}")
    if parameters.get("output_type") != "numpy":
        raise TypeError("without output_type='numpy', results may be left on the device")
    return defaults | parameters


class SVC:
    """Binary only, since with more classes cuML exports no coefficients."""

    def __init__(self, **parameters):
        self._parameters = real_defaults("svm/svc.py", **parameters)

    def fit(self, X, y):
        from sklearn import svm

        assert len(np.unique(y)) == 2
        assert not isinstance(self._parameters["gamma"], str)
        shared = ("C", "kernel", "degree", "gamma", "coef0", "tol", "max_iter", "class_weight")
        self._twin = svm.SVC(**{name: self._parameters[name] for name in shared}).fit(X, y)
        # cuML lists support vectors in the order of the rows, and scikit-learn by class.
        order = np.argsort(self._twin.support_)
        fitted = {
            "support_": self._twin.support_[order].astype(np.int32),
            "dual_coef_": self._twin.dual_coef_[:, order],
            "intercept_": self._twin.intercept_,
        }
        assert all(f"self.{name} = " in source("svm/svm_base.pyx") for name in fitted)
        vars(self).update(fitted)
        return self

    def decision_function(self, X):
        return self._twin.decision_function(X)


def install(monkeypatch):
    """Make `import cuml` give the stand-in until the test ends."""
    contents = {"cuml": [], "cuml.svm": [SVC]}
    for name, estimators in contents.items():
        module = ModuleType(name)
        vars(module).update({estimator.__name__: estimator for estimator in estimators})
        monkeypatch.setitem(sys.modules, name, module)
