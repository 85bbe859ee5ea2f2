"""Does this result count as main's?"""

import pytest
import sqlalchemy as sa

from reprieve.history.main_branch import MainBranch
from reprieve.history.storing import Origin

# Each with its answer for verdicts, and for the overview.
CASES = {
    "a commit of main": (Origin("abc", "main"), True, True),
    "a commit of another main branch": (Origin("abc", "release/1"), True, True),
    "main, with no commit given": (Origin(None, "main"), True, True),
    "an uncommitted edit on main": (Origin("abc", "main", is_dirty=True), False, False),
    "another branch": (Origin("abc", "work"), False, False),
    "a fork's main": (Origin("abc", "pull-request/main"), False, False),
    "a detached commit": (Origin("abc", None), False, False),
    "outside git": (Origin(None, None), False, True),
}
MAIN = MainBranch(("main", "release/1"))


def in_a_query(main, origin):
    columns = (sa.Column("commit_sha", sa.Text), sa.Column("branch", sa.Text), sa.Column("is_dirty", sa.Boolean))
    table = sa.Table("reports", sa.MetaData(), *columns)
    with sa.create_engine("sqlite://", poolclass=sa.NullPool).connect() as connection:
        table.create(connection)
        connection.execute(table.insert().values((origin.commit_sha, origin.branch, origin.is_dirty)))
        return connection.execute(table.select().where(main.condition(table))).first() is not None


@pytest.mark.parametrize("ask", [MainBranch.has, in_a_query])
@pytest.mark.parametrize(("origin", "for_verdicts", "for_the_overview"), CASES.values(), ids=CASES)
def test_python_and_sql_give_the_same_answer(ask, origin, for_verdicts, for_the_overview):
    assert ask(MAIN, origin) is for_verdicts
    assert ask(MAIN._replace(has_unversioned=True), origin) is for_the_overview
