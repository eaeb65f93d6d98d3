"""Bringing a dataset's files to the current format, with every row as it was."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pyarrow as pa

from d2dopt.datasets import parquet
from d2dopt.datasets.card import update_card
from d2dopt.datasets.columns import FORMAT_VERSION
from d2dopt.datasets.folder import Folder, sole_writer


def upgrade(path: str | PathLike[str]) -> None:
    """Rewrite a dataset of an earlier format version in the current one, in place.

    Format version 1 kept all splits in one file, so Hugging Face's ``load_dataset`` takes all of its rows for training
    rows. Nothing else needs the upgrade: `load` and `verify` open every version, and `generate` upgrades a dataset
    before it adds rows. No value changes. If the upgrade is interrupted the dataset stays whole, and another call
    finishes it.

    Parameters
    ----------
    path : str or path
        The dataset's folder.

    Raises
    ------
    ValueError
        If the folder is not a dataset, a file is damaged, or another run is writing there.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> dataset = d2d.datasets.generate("max-links", "current", count=3, devices=20, workers=0)
    >>> d2d.datasets.upgrade("current")  # It is up to date, so nothing happens.
    """
    with sole_writer(Folder.open(Path(path).expanduser().absolute()).path) as folder:
        assert folder is not None
        rewrite(folder, pa.schema([]))


def rewrite(folder: Folder, needed: pa.Schema, order: Sequence[str] = ()) -> pa.Schema:
    """Give each split its own files, and every file the `needed` columns. Return the schema that all now have.

    Columns in `order` come first and the others by name, so that the order does not tell when each appeared.
    """
    schema = parquet.as_written(folder.table(folder.shards[0]).schema if folder.shards else pa.schema([]))
    if len(needed):
        places, fields = {name: at for at, name in enumerate(order)}, {one.name: one for one in (*needed, *schema)}
        schema = pa.schema(
            [fields[name] for name in sorted(fields, key=lambda one: (places.get(one, len(order)), one))]
        )
    folder.format_version = FORMAT_VERSION
    for shard in folder.shards:
        if schema.names != folder.columns or shard.files[0].file == shard.name(None):
            folder.add(shard.instances, parquet.widened(folder.table(shard), schema))
    changed, folder.columns = schema.names != folder.columns, schema.names
    if changed and folder.shards:  # Last, so that a run which stops here starts again.
        folder.write_manifest(folder.shards)
    update_card(folder, {})
    return schema
