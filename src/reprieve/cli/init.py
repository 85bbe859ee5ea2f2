from reprieve.cli import options, output
from reprieve.edits.init import init
from reprieve.project import Project


def command(waives_file: options.WaivesFile = None, as_json: options.AsJson = False) -> None:
    """Create the waiver file, and set up git's merge driver for it. Safe to repeat."""
    done = init(Project.find(waives_file))
    if as_json:
        output.show_json(done=done)
        return
    for sentence in done:
        output.say(sentence)
    output.say("After a red pytest run: reprieve waive --last-failed --bug REF")
