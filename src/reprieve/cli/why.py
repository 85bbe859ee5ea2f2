from dataclasses import asdict
from datetime import date
from typing import Annotated

import typer

from reprieve.cli import options, output
from reprieve.edits.why import Effect, LineEffect, ResultSummary, record_of, reproduction_of, why
from reprieve.errors import ReprieveError, place
from reprieve.machine.scopes import is_plain, traits_named
from reprieve.project import Project, nearest_line
from reprieve.text import counted
from reprieve.waivers.document import Document, load_waivers
from reprieve.waivers.entry import Entry

_EFFECTS = {
    Effect.APPLIES: "applies here",
    Effect.MAY_APPLY: "applies here if its -k or -m selects the test",
    Effect.OVERRIDDEN: "loses to the line above",
    Effect.OTHER_PLATFORM: "is for another platform",
    Effect.COVERS_PART: "covers a part of it",
}


def command(
    test: Annotated[str, typer.Argument(metavar="TEST", help="A node id, class, file or folder.")],
    platform: Annotated[str | None, typer.Option(help="This machine's platform name.")] = None,
    python: options.Python = None,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Say whether a test is waived here, by which line, who wrote that, and how the test has fared."""
    project = Project.find(waives_file)
    project.config = options.with_python(project.config, python)
    document = load_waivers(project.config)
    target = project.target(test)
    machine = project.machine(options.optional_platform(platform) or target.platform)
    if machine.given and not is_plain(machine.given):
        described = traits_named(machine.given, machine.groups)
        machine.aliases, machine.versions = set(described.names), {**machine.versions, **described.versions}
    findings = why(project, document, target, machine)
    is_waived = any(found.effect is Effect.APPLIES and found.entry.waives for found in findings)
    output.warn([*document.bad_lines, *machine.warnings])
    record, replay = None, None
    try:
        record, replay = record_of(project, target), reproduction_of(project, target)
    except ReprieveError as error:  # the list still has its answer
        output.warn([error])
    stages = _stages(project, target)
    if as_json:
        output.show_json(
            test=target.test,
            waived=is_waived,
            waivers=[_as_json(found) for found in findings],
            record=record and asdict(record),
            stages=stages,
            reproduction=replay and output.reproduction_json(replay, project),
        )
        return
    output.say(f"{target.test} {_status(is_waived, findings)}.")
    for found in findings:
        _show(document, found)
    if not findings and (best := nearest_line(target.test, document)):
        output.say(f"The nearest line is {best}")
    if stages is not None:
        output.say()
        output.say(f"It runs in {', '.join(stages)}." if stages else "No stage runs it.")
    if record and record.platforms:
        _show_record(record)
    if replay:
        output.say(f"Replayed on {date.fromtimestamp(replay.time)}: {replay.summary}")
        output.say(f"  {project.command_for(replay.test, replay.tests, replay.launch, replay.hash_seed)}")


def _stages(project: Project, target: Entry) -> list[str] | None:
    if not project.config.stage_files():
        return None
    from reprieve.pipeline.stages import stages_running

    try:
        return [stage.name for stage in stages_running(project, target)]
    except ReprieveError as error:
        output.warn([error])
        return None


def _show_record(record: ResultSummary) -> None:
    output.say()
    for platform, counts in record.platforms.items():
        tally = ", ".join(f"{count:,} {name}" for name, count in counts.items())
        output.say(f"On {platform or 'an unnamed platform'}: {tally}")
    for label, seen in (("passed", record.last_pass), ("failed", record.last_failure)):
        if seen:
            where = "".join(
                f" {word} {text}" for word, text in (("at", (seen.commit or "")[:10]), ("on", seen.branch)) if text
            )
            output.say(
                f"Last {label} {seen.time:%Y-%m-%d %H:%M} UTC{where}" + (f": {seen.error}" if seen.error else "")
            )


def _status(is_waived: bool, findings: list[LineEffect]) -> str:
    effects = {found.effect for found in findings}
    if is_waived:
        return "is waived here"
    if Effect.MAY_APPLY in effects:
        return "may be waived here"
    if Effect.COVERS_PART in effects:
        return "is partly waived here"
    return "is not waived here" if findings else "is not waived"


def _show(document: Document, found: LineEffect) -> None:
    entry, today = found.entry, date.today()
    output.say()
    output.say(f"{place(document.path, entry.line)} {_EFFECTS[found.effect]}:")
    output.say(f"  {document.text_of(entry).strip()}")
    if entry.since:
        output.say(f"  waived for {counted(max(0, (today - entry.since).days), 'day')}")
    if entry.until and entry.is_overdue(today):
        output.say(f"  overdue by {counted((today - entry.until).days, 'day')}", "yellow")
    if commit := found.commit:
        output.say(f"  written by {commit.author} on {commit.day} in {commit.sha[:10]}: {commit.subject}")


def _as_json(found: LineEffect) -> dict[str, object]:
    commit = found.commit._asdict() if found.commit else None
    return output.entry_json(found.entry) | {"effect": found.effect, "commit": commit}
