"""What the stage files add to a check."""

from reprieve.config import Config
from reprieve.errors import ReprieveError
from reprieve.suite.lists import Lists


def add_stages(config: Config, lists: Lists) -> set[str]:
    """Count the stages' own tests as lists, and their faults as unreadable files. Returns their platforms."""
    if not config.stage_files():
        return set()
    from reprieve.suite.stages.loading import EVERYTHING, Suite  # most projects never need YAML

    try:
        suite = Suite(config)
        own = {(stage.path, stage.tests) for stage in suite.stages if not stage.list and not stage.command}
        lists.groups += [(path, list(tests or [EVERYTHING])) for path, tests in sorted(own, key=repr) if path]
        for stage in () if lists.bad_files or lists.bad_lines else suite.stages:
            suite.entries(stage)
    except ReprieveError as error:
        lists.bad_files.append(error)
        return set()
    return {stage.platform for stage in suite.stages if stage.platform}
