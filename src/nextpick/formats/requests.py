"""Files of users to recommend for."""

from nextpick.formats.gathering import gather
from nextpick.formats.options import USUAL_COLUMNS, USUAL_READING, Columns, Reading
from nextpick.formats.sources import Source, workspace_for
from nextpick.formats.tables import Schema

_USERS = Schema(
    roles=("user",),
    required=(("user",),),
    published_names=(),
    usual_name="users",
    layout=lambda first_row: ("list", ["user"]) if len(first_row) == 1 else None,
    id_role="user",
)


def read_users(
    source: Source, columns: Columns = USUAL_COLUMNS, reading: Reading = USUAL_READING, alone: bool = False
) -> list[str]:
    """The distinct users of a table with a user column, or of a list with one id a line, in file order.

    With `alone`, a table that has any other column gives none.
    """
    with workspace_for(source, columns, reading) as workspace:
        rows = gather(source, _USERS, workspace)
        if alone and rows.learned["unused"]:
            return []
        rows.remove_blanks()
        return rows.cells["user"].ids().categories.tolist()
