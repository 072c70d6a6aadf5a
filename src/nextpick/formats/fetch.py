"""Downloading the public data sets whose terms allow it."""

import shutil
import sys
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from nextpick.core.atomic import replacing
from nextpick.core.errors import NextpickError

_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class DataSet:
    """A zip. `sha256` is that of the zip or else of `member`, which is then the only file kept."""

    description: str
    pipeline: str
    terms: str
    url: str
    sha256: str
    member: str | None = None


def _movielens(name: str, description: str, sha256: str) -> tuple[str, DataSet]:
    url = f"https://files.grouplens.org/datasets/movielens/{name}.zip"
    return name, DataSet(description, "larc", "GroupLens; see the README that comes with it", url, sha256)


# MovieLens checksums are those of TensorFlow Datasets. UCI's are of the data file rather than its zip.
DATA_SETS = dict(
    [
        _movielens(
            "ml-100k", "MovieLens 100K", "50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229"
        ),
        _movielens(
            "ml-1m", "MovieLens 1M", "a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20"
        ),
        _movielens(
            "ml-20m", "MovieLens 20M", "96f243c338a8665f6bcc89c53edf6ee39162a846940de6b7c8c48aeada765ff3"
        ),
        _movielens(
            "ml-25m", "MovieLens 25M", "8b21cfb7eb1706b4ec0aac894368d90acf26ebdfb6aced3ebd4ad5bd1eb9c6aa"
        ),
        _movielens(
            "ml-latest-small",
            "MovieLens, the small CSV edition",
            "696d65a3dfceac7c45750ad32df2c259311949efec81f0f144fdfb91ebc9e436",
        ),
    ]
) | {
    "eshop": DataSet(
        "Clicks in a clothing shop (UCI 553)",
        "piagnn",
        "CC BY 4.0, Mariusz Łapczyński and Sylwester Białowąs",
        "https://archive.ics.uci.edu/static/public/553/clickstream+data+for+online+shopping.zip",
        "fcc167bbd0badd4c9685bd8543097e318f8228e48075335db7cd781cee88115d",
        member="e-shop clothing 2008.csv",
    ),
    "online-retail": DataSet(
        "Invoice lines of an online shop (UCI 352)",
        "piagnn",
        "CC BY 4.0, Daqing Chen",
        "https://archive.ics.uci.edu/static/public/352/online+retail.zip",
        "43465a06f2ccf7c8b5bd2892bc7defb52f97487934fe93b16ae4c3936424676d",
        member="Online Retail.xlsx",
    ),
}

# Sets that need an account, or terms accepted on their own page.
ELSEWHERE = {
    "diginetica": "train-item-views.csv from https://competitions.codalab.org/competitions/11161",
    "yoochoose": "yoochoose-clicks.dat from https://www.kaggle.com/datasets/chadgostopp/recsys-challenge-2015",
    "retailrocket": "events.csv from https://www.kaggle.com/datasets/retailrocket/ecommerce-dataset",
    "otto": "the JSON Lines files through https://github.com/otto-de/recsys-dataset",
    "netflix": "the ratings and titles from https://www.kaggle.com/datasets/netflix-inc/netflix-prize-data",
}


def fetch(name: str, folder: str | Path) -> Path:
    """Download a data set to `folder`/`name`, unless it is already there, and return that path."""
    name = name.lower()
    if name in ELSEWHERE:
        raise NextpickError(f"nextpick cannot download {name} for you. Get {ELSEWHERE[name]}")
    if name not in DATA_SETS:
        raise NextpickError(f"Unknown data set '{name}'. Known: {', '.join([*DATA_SETS, *ELSEWHERE])}.")
    data_set, target = DATA_SETS[name], Path(folder).expanduser() / name
    # Written last, so an interrupted fetch is never taken for a finished one.
    receipt = target / f".{data_set.sha256}"
    if receipt.is_file() and all((target / file).is_file() for file in receipt.read_text().splitlines()):
        return target
    try:
        with TemporaryDirectory(prefix="nextpick-") as scratch:
            files = _downloaded(data_set, scratch)
            for file in files:
                with replacing(target / file.name) as copy:
                    shutil.copyfile(file, copy)
    except (OSError, zipfile.BadZipFile, zlib.error) as error:
        raise NextpickError(f"Could not fetch {data_set.url}: {str(error)[:300]}") from error
    with replacing(receipt) as copy:
        copy.write_text("\n".join(file.name for file in files))
    return target


def _downloaded(data_set: DataSet, folder: str) -> list[Path]:
    """The set's files, checked and unpacked."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    member = data_set.member
    changed = NextpickError(
        f"{data_set.url} does not have the checksum {data_set.sha256}, so nothing was saved. "
        "The download was damaged, or the publisher has changed the file."
    )
    try:
        unpacked = pooch.retrieve(
            data_set.url,
            known_hash=None if member else data_set.sha256,
            path=folder,
            processor=pooch.Unzip(),
            downloader=pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=_TIMEOUT_SECONDS),
        )
    except ValueError:
        raise changed from None
    files = [path for path in map(Path, unpacked) if member in (None, path.name)]
    if not files:
        raise NextpickError(f"{data_set.url} no longer holds {member}.")
    if member and pooch.file_hash(str(files[0])) != data_set.sha256:
        raise changed
    return files
