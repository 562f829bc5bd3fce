"""scikit-learn's estimator protocol, without importing it, which takes seconds."""

import importlib
import inspect
import sys
from functools import cache
from typing import Any, Self

import array_api_compat as compat
import numpy as np

from xpcluster._data.validation import column_names
from xpcluster._utils.arrays import HostArray, to_host
from xpcluster._utils.checks import one_of

OUTPUTS = ("default", "pandas", "polars")
MAX_NAMES = 5


class NotFittedError(ValueError, AttributeError):
    """A model was used before `fit`."""


def also_sklearns(kind: Any, name: str) -> Any:
    """A subclass that is scikit-learn's exception of that name too, if a program could be catching that."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), name, None)
    return kind if theirs is None else _both(kind, theirs)


@cache
def _both(ours: type, theirs: type) -> Any:
    members = {"__module__": ours.__module__, "__reduce__": lambda self: (_unpickled, (ours, theirs, self.args))}
    return type(ours.__name__, (ours, theirs), members)


def _unpickled(ours: type, theirs: type, args: tuple[Any, ...]) -> Any:
    return _both(ours, theirs)(*args)


class Estimator:
    n_features_in_: int
    _points: HostArray  # One for each column that `transform` gives.

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's parameters, by name."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change some of the constructor's parameters, for the next fit."""
        if unknown := params.keys() - self._defaults().keys():
            raise ValueError(
                f"{type(self).__name__} has no parameter {min(unknown)!r}; it has {list(self._defaults())}"
            )
        vars(self).update(params)
        return self

    def set_output(self, *, transform: str | None = None) -> Self:
        """Have `transform` give a "pandas" or "polars" frame, or by "default" an array."""
        if transform is not None:  # scikit-learn's `clone` copies this name.
            self._sklearn_output_config = {"transform": one_of("transform", transform, OUTPUTS)}
        return self

    def get_feature_names_out(self, input_features: Any = None) -> HostArray:
        """The names of the columns that `transform` gives: "kmeans0", "kmeans1" and so on."""
        self._require_fit()
        if input_features is not None:
            if list(input_features) != list(getattr(self, "feature_names_in_", input_features)):
                raise ValueError("input_features is not equal to feature_names_in_")
            if len(input_features) != self.n_features_in_:
                raise ValueError(f"input_features should have length equal to n_features_in_, {self.n_features_in_}")
        return np.array([f"{type(self).__name__.lower()}{i}" for i in range(len(self._points))], object)

    def set_fit_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether a pipeline or search should pass weights to `fit`, for scikit-learn's metadata routing."""
        return self._request("fit", sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether a pipeline or search should pass weights to `score`."""
        return self._request("score", sample_weight)

    def get_metadata_routing(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

        if hasattr(self, "_metadata_request"):
            return get_routing_for_object(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "partial_fit", "score"):
            getattr(request, method).add_request(param="sample_weight", alias=None)
        return request

    def _request(self, method: str, alias: bool | str | None) -> Self:
        self._metadata_request: Any = self.get_metadata_routing()
        getattr(self._metadata_request, method).add_request(param="sample_weight", alias=alias)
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
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        metric = getattr(self, "metric", None)
        return Tags(
            estimator_type="clusterer",
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=["float64", "float32"]),
            input_tags=InputTags(
                sparse=metric not in ("gower", "precomputed"),
                pairwise=metric == "precomputed",
                positive_only=metric == "precomputed",
                allow_nan=metric == "gower",
            ),
        )

    def _wrap_output(self, distances: Any, X: Any) -> Any:
        """Return the distances as an array or a data frame, as `set_output` or else scikit-learn's setting asks."""
        config: dict[str, Any] = getattr(sys.modules.get("sklearn"), "get_config", dict)()
        kind = getattr(self, "_sklearn_output_config", {}).get("transform", config.get("transform_output", "default"))
        if one_of("transform_output", kind, OUTPUTS) == "default":
            return distances
        frame, values, names = importlib.import_module(kind).DataFrame, to_host(distances), self.get_feature_names_out()
        if kind == "polars":
            return frame(values, schema=names.tolist(), orient="row")
        return frame(values, index=X.index if isinstance(X, frame) else None, columns=names, copy=False)

    def _require_fit(self) -> None:
        if not hasattr(self, "n_features_in_"):
            error = also_sklearns(NotFittedError, "NotFittedError")
            raise error(f"this {type(self).__name__} is not fitted yet; call fit first")

    def _remember_features(self, X: object, count: int) -> None:
        self.n_features_in_ = count
        vars(self).pop("feature_names_in_", None)
        if (names := column_names(X)) and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)

    def _check_names(self, X: object) -> None:
        """Refuse column names that differ from the fit's, in the words that scikit-learn's checks and users expect."""
        names, fitted = column_names(X), list(getattr(self, "feature_names_in_", ()))
        if not names or not fitted or names == fitted or not any(isinstance(name, str) for name in names):
            return
        lines = ["The feature names should match those that were passed during fit."]
        for title, odd in (
            ("Feature names unseen at fit time:", set(names) - set(fitted)),
            ("Feature names seen at fit time, yet now missing:", set(fitted) - set(names)),
        ):
            lines += [title, *(f"- {name}" for name in sorted(odd, key=str)[:MAX_NAMES])] if odd else []
        if len(lines) == 1:
            lines.append("Feature names must be in the same order as they were in fit.")
        raise ValueError("\n".join(lines) + "\n")

    def _check_width(self, count: int) -> None:
        if count != self.n_features_in_:
            raise ValueError(
                f"X has {count} features, but {type(self).__name__} "
                f"is expecting {self.n_features_in_} features as input"
            )
