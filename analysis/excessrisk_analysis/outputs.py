"""The files derived from a results folder, kept in step with it.

`.report.json` lists what the last report wrote and what it was made from. So an unchanged report is not drawn again,
and an outdated one does not linger.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from excessrisk_analysis import derived
from excessrisk_analysis.derived import DerivedFiles
from excessrisk_analysis.files import csv_text
from excessrisk_analysis.results import Results
from excessrisk_sim import paths
from excessrisk_sim.errors import InputError
from excessrisk_sim.numerics.compiled import source_digest
from excessrisk_sim.run import folders
from excessrisk_sim.run.store import write
from excessrisk_sim.study.loading import Study

if TYPE_CHECKING:
    from excessrisk_analysis.report.page import Report

TABLES = ["summary", "verdicts", "efficiency", "measures"]
CSV_FILES = [f"{name}.csv" for name in TABLES]
PAGE = "report.html"
STAMP = ".report.json"
OURS = b'<meta name="generator" content="excessrisk">'
_SEAL = b"<!-- sha256 "


class Stamp(BaseModel):
    title: str
    headline: str
    picture: str = ""  # the file of the figure that leads the report
    made_from: str
    files: list[str]


def _stamp(folder: Path) -> Stamp | None:
    try:
        return Stamp.model_validate_json((folder / STAMP).read_bytes())
    except OSError, ValidationError:
        return None


def _report_names(files: DerivedFiles) -> list[str]:
    stamp = _stamp(files.folder)
    names = {PAGE, *files.names(), *(stamp.files if stamp else [])}
    return sorted(names - set(CSV_FILES))


def withdraw(folder: Path) -> None:
    """Remove every derived file, because the replicates are about to change."""
    files = DerivedFiles(folder)
    files.remove(_report_names(files) + CSV_FILES)
    (folder / STAMP).unlink(missing_ok=True)


def publish(results: Results, with_report: bool, afresh: bool = False) -> None:
    folder = results.folder
    files = DerivedFiles(folder)
    tables = {f"{name}.csv": csv_text(getattr(results, name)).encode() for name in TABLES}
    files.write(tables)
    made_from = _made_from(results, tables)
    if not afresh and _is_current(folder, made_from):
        return
    # The old report stays until the new one is whole, and the page, which stands alone, is replaced last.
    outdated = _report_names(files)
    report = _report(results) if with_report else None
    drawn = report.files if report else {}
    if drawn:
        files.write(drawn)
    files.remove(name for name in outdated if name not in drawn)
    if report is None:
        (folder / STAMP).unlink(missing_ok=True)
    else:
        stamp = Stamp(
            title=results.record.title,
            headline=report.headline,
            picture=report.picture,
            made_from=made_from,
            files=list(drawn),
        )
        write(folder / STAMP, stamp.model_dump_json().encode())


def _made_from(results: Results, tables: dict[str, bytes]) -> str:
    digest = hashlib.sha256(source_digest(package=Path(__file__).parent).encode())
    digest.update(results.record.model_dump_json(fallback=repr).encode())
    for data in tables.values():
        digest.update(data)
    return digest.hexdigest()


def _is_current(folder: Path, made_from: str) -> bool:
    stamp = _stamp(folder)
    if stamp is None or stamp.made_from != made_from:
        return False
    return all((folder / name).exists() for name in stamp.files)


def _report(results: Results) -> Report:
    from excessrisk_analysis.report import page

    return page.build(results)


def update_index(out: Path, create: bool) -> None:
    """List the reports under `out`, unless its index.html is someone else's."""
    path = out / "index.html"
    if not path.exists():
        if create:
            write(path, _sealed(_index(out)))
        return
    old = path.read_bytes() if path.is_file() else b""
    if OURS not in old:
        return
    page = _index(out)
    if old == _sealed(page):
        return
    is_unedited = old in (page, _sealed(old.rpartition(_SEAL)[0]))
    if not is_unedited:
        derived.keep(path)
    write(path, _sealed(page))


def _sealed(page: bytes) -> bytes:
    """The index ends with its own digest, because runs of different studies write it without a common lock."""
    return page + _SEAL + derived.digest(page).encode() + b" -->\n"


def _index(out: Path) -> bytes:
    from excessrisk_analysis.report import html as pages

    studies = []
    for folder in sorted(path.parent for path in out.glob(f"*/{PAGE}")):
        stamp = _stamp(folder)
        if stamp is None:
            continue
        title = stamp.title
        if re.search(rf"\.{folders.OLD}-\d+$", folder.name):
            title += f" (earlier results, in {folder.name})"
        studies.append({"folder": folder.name, "title": title, "headline": stamp.headline, "picture": stamp.picture})
    return pages.render("index.html", title="Studies", studies=studies)


def page_to_write(path: Path, study: Study) -> Path:
    """Checked before the work that it would hold. Its ending keeps it from replacing a study or a pilot."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the name of a page must end in .html")
    check_target(path, [Path(study.path)] if study.path else [])
    _check_writable(path)
    return path


def _check_writable(path: Path) -> None:
    existing = next(directory for directory in path.absolute().parents if os.path.lexists(directory))
    try:
        with tempfile.NamedTemporaryFile(dir=existing, prefix="."):
            pass
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def check_target(path: Path, study_files: list[Path], populations: Iterable[Mapping[str, Any]] = ()) -> None:
    """Refuse to write in place of a study file, a pilot that `populations` name, or a results folder's own files."""
    folders_of_study = [file.parent for file in study_files] or [Path()]
    pilots = {population["file"] for population in populations if "file" in population}
    if any(paths.is_same_file(path, folder / name) for folder in folders_of_study for name in pilots):
        raise InputError(f"{path} is the study's pilot file; choose another name")
    if any(paths.is_same_file(path, file) for file in study_files):
        raise InputError(f"{path} is the study file; choose another name")
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file")
    # If it is a link, both the link and what it leads to are the user's to lose.
    for place in paths.real(path.parent) / path.name, paths.real(path):
        for folder in place.parents:
            entry = place.relative_to(folder).parts[0].casefold()
            if entry in [*CSV_FILES, "blocks"] and folders.is_results_folder(folder):
                raise InputError(f"{path} is one of the results folder's own files; choose another name")
