"""The method `sklearn`: a classifier that a study names by its class, from scikit-learn or any installed package."""

import importlib.util
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from excessrisk_sim.estimators.base import Surroundings
from excessrisk_sim.estimators.external.scikit_building import CLASS_PATH, built, descriptions
from excessrisk_sim.estimators.external.scikit_checks import check_model, require_sklearn, try_fit
from excessrisk_sim.estimators.external.scikit_fitting import FitsModel, ModelOptions
from excessrisk_sim.options.fields import shaped
from excessrisk_sim.options.tree import Refusal
from excessrisk_sim.user_code import content
from excessrisk_sim.user_code.imported import get_library_versions
from excessrisk_sim.user_code.inputs import digest_file
from excessrisk_sim.user_code.origins import is_users_file
from excessrisk_sim.user_code.snapshot import Snapshot

ClassPath = Annotated[str, *shaped(CLASS_PATH, "sklearn.svm.LinearSVC")]


class SklearnOptions(ModelOptions):
    method: Literal["sklearn"]
    classifier: ClassPath = Field(alias="class")

    def description(self, params: dict[str, Any]) -> dict[str, Any]:
        return {"class": self.classifier, "params": params}

    @property
    def packages(self) -> list[str]:
        named = {_package(each) for _, each in descriptions(self.description(self.params))}
        return sorted({"sklearn", *named})

    def load(self, surroundings: Surroundings) -> None:
        require_sklearn("class")
        for path, each in descriptions(self.description(self.params)):
            if not importlib.util.find_spec(_package(each)):
                raise Refusal(f"the package {_package(each)} is not installed", *path, "class")
        if self.packages == ["sklearn"]:
            self._try_building(surroundings)

    def prepare(self, surroundings: Surroundings) -> None:
        if self.packages != ["sklearn"]:
            self._try_building(surroundings)

    def _try_building(self, surroundings: Surroundings) -> None:
        params = Snapshot(self.params)
        trial = (self.classifier, params.digest, self.attributes, surroundings.dim, len(surroundings.weights))
        model = built(self.description(params.copy(seed=0)))
        check_model(model, self.decision, surroundings, "class")
        if not params.holds_user_code and trial not in surroundings.shared:
            try_fit(model, self.attributes, surroundings.dim, len(surroundings.weights))
            surroundings.shared[trial] = True

    def choices(self) -> list[str]:
        return [f"class {self.classifier}", *super().choices()]


def _package(description: dict[str, Any]) -> str:
    return str(description["class"].partition(".")[0])


class Sklearn(FitsModel[SklearnOptions]):
    options_type = SklearnOptions

    def libraries(self) -> list[str]:
        return sorted({*self.options.packages, *self.params.libraries})

    @property
    def runs_user_code(self) -> bool:
        return super().runs_user_code or any(self._own_sources)

    def code_identity(self) -> Any:
        versions = get_library_versions(self.options.packages)
        return [self.options.classifier, versions, content.digest(self._own_sources)]

    @cached_property
    def _own_sources(self) -> list[list[str]]:
        return [_own_sources(package) for package in self.options.packages]

    def class_paths(self) -> list[str]:
        return [self.options.classifier, *super().class_paths()]

    def new_model(self, seed: int) -> Any:
        return built(self.options.description(self.params.copy(seed)))


def _own_sources(package: str) -> list[str]:
    """Of a package that the user is working on, whose version does not tell its content. It is not imported."""
    spec = importlib.util.find_spec(package)
    if spec is None:
        return []
    folders = [Path(folder) for folder in spec.submodule_search_locations or [] if is_users_file(folder)]
    files = sorted(file for folder in folders for file in folder.rglob("*.py"))
    if not spec.submodule_search_locations and spec.has_location and is_users_file(str(spec.origin)):
        files = [Path(str(spec.origin))]
    return [digest_file(file) for file in files]
