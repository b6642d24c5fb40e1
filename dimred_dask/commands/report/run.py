"""Write a folder's report.html and figures/ afresh."""

from dimred_dask.commands import commands
from dimred_dask.commands.base import Printout, StepRunner, directly
from dimred_dask.commands.common.folder_result import expecting_our_files
from dimred_dask.commands.search.progress import SO_FAR
from dimred_dask.commands.search.result import StoppedSearch
from dimred_dask.errors import InputError
from dimred_dask.report.digest import REPORT, Link
from dimred_dask.report.views import VIEWS
from dimred_dask.settings.lookups import Redrawing
from dimred_dask.storage.lock import locked
from dimred_dask.storage.manifests import manifest_of, require_known_format
from dimred_dask.storage.paths import followed, locate
from dimred_dask.storage.publishing import Folder


def run(settings: Redrawing, step: StepRunner = directly) -> Printout:
    folder = followed(locate(settings.run))
    manifest = manifest_of(folder)
    redraws = {command.kind: command.redraw for command in commands().values() if command.redraw}
    if manifest is None or manifest["kind"] not in redraws:
        problem = "holds no result that has a report" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {problem}. Check the path.")
    require_known_format(folder, manifest)
    with expecting_our_files(folder):
        if manifest["complete"]:
            with locked(folder) as confirm:
                held = Folder(folder, manifest["kind"], confirm)
                held.tidy()
                held.note_written(redraws[manifest["kind"]](folder))
        elif (folder / SO_FAR / VIEWS).exists():  # It may still be going, and hold the lock.
            StoppedSearch.read(folder / SO_FAR, folder).write_page(folder)
        else:
            raise InputError(
                f"The {manifest['kind']} in {folder} stopped before it had any result."
            )
    return Printout([Link("Report", folder / REPORT)])
