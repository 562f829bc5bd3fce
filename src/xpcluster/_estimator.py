"""scikit-learn's estimator protocol, without importing it, which takes seconds."""

import inspect
from typing import Any, Self

import array_api_compat as compat
import numpy as np

from xpcluster._arrays import to_host
from xpcluster._checks import column_names


class NotFittedError(ValueError, AttributeError):
    """A model was used before `fit`."""


class Estimator:
    n_features_in_: int

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self._defaults().keys():
            raise ValueError(
                f"{type(self).__name__} has no parameter {min(unknown)!r}; it has {list(self._defaults())}"
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        shown = {name: repr(value) for name, value in self.get_params().items()}
        changed = [
            f"{name}={shown[name]}" for name, default in self._defaults().items() if shown[name] != repr(default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __getstate__(self) -> dict[str, Any]:
        """Arrays are pickled as NumPy's, so that a model fitted on a GPU opens on a machine without one."""
        return {
            name: to_host(value) if compat.is_array_api_obj(value) and not isinstance(value, np.generic) else value
            for name, value in vars(self).items()
        }

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        transformer = TransformerTags(preserves_dtype=["float64", "float32"])
        return Tags(estimator_type="clusterer", target_tags=TargetTags(required=False), transformer_tags=transformer)

    def _require_fit(self) -> None:
        if not hasattr(self, "n_features_in_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")

    def _remember_features(self, X: object, count: int) -> None:
        self.n_features_in_ = count
        vars(self).pop("feature_names_in_", None)
        if (names := column_names(X)) and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)

    def _check_features(self, X: object, count: int) -> None:
        if count != self.n_features_in_:
            raise ValueError(
                f"X has {count} features, but {type(self).__name__} "
                f"is expecting {self.n_features_in_} features as input"
            )
        names, fitted = column_names(X), getattr(self, "feature_names_in_", None)
        if names and fitted is not None and names != list(fitted):
            at = next(at for at, name in enumerate(names) if name != fitted[at])
            raise ValueError(
                f"the feature names must be those seen in fit, in the same order, "
                f"but column {at} is {names[at]!r} and was {fitted[at]!r}"
            )
