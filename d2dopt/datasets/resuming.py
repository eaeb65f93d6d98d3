"""Making sure that the rows to come belong with the rows that are there."""

import json
from dataclasses import replace
from itertools import islice

from d2dopt.compiled import clock
from d2dopt.datasets import parquet
from d2dopt.datasets.folder import Folder
from d2dopt.datasets.recipe import Recipe, first_difference

_TRIAL_WORK = 0.001
_PROBED_ROWS, _PROBE_SECONDS = 200, 0.5


def try_out(recipe: Recipe) -> None:
    """Raise now, before a folder is made, what would go wrong at the first row. It also compiles for the workers."""
    first = recipe.row(0, check=True, labelled=False)
    if column := first_difference(recipe.row(0, labelled=False), first):
        raise ValueError(
            f"the generator gave two different problems for one instance ({column} differs): "
            "draw every random number from the generator that it is passed"
        )
    replace(recipe, work_limit=min(recipe.work_limit, _TRIAL_WORK)).row(0)


def take_over(folder: Folder, recipe: Recipe, count: int) -> None:
    """Refuse another recipe or a damaged shard, and forget shards that were deleted, so that they are made again."""
    wanted = json.loads(json.dumps(recipe.describe()))
    for name in wanted | folder.recipe:
        if (old := folder.recipe.get(name)) != (new := wanted.get(name)):
            raise ValueError(f"{folder.path} holds another recipe: its {name} is {old}, not {new}; choose a new folder")
    folder.require_no_strangers()
    folder.shards = [shard for shard in folder.shards if (folder.path / shard.file).exists()]
    for shard in folder.shards:
        folder.content(shard)
    if folder.library_version == recipe.library_version:
        _require_same_rows(folder, recipe)
    elif folder.missing(count):
        raise ValueError(
            f"{folder.path} was made by d2dopt {folder.library_version}, whose labels may differ from those of "
            f"{recipe.library_version}: extend it with that release, or start a new folder with another seed"
        )


def _require_same_rows(folder: Folder, recipe: Recipe) -> None:
    """Make some stored rows again. Equal code may still read a changed global, file or set of trained weights."""
    if not folder.shards:
        return
    rows = list(islice(parquet.rows_of(folder.table(max(folder.shards, key=lambda shard: shard.rows))), _PROBED_ROWS))
    for labelled in (False, True):
        deadline = clock() + _PROBE_SECONDS
        for stored in rows:
            if column := first_difference(recipe.row(stored["instance"], labelled=labelled), stored):
                raise ValueError(
                    f"the {'method' if labelled else 'generator'} has changed since {folder.path} was made, or is not "
                    f"repeatable: instance {stored['instance']} now has another {column}; choose a new folder"
                )
            if clock() > deadline:
                break
