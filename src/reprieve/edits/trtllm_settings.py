"""The settings that `init` writes for a checkout with TensorRT-LLM's layout. They start tests as its Jenkins does."""

from pathlib import Path

from reprieve.errors import ReprieveError
from reprieve.suite.stages import pattern_for
from reprieve.suite.stages.groovy_map import read_stage_groovy

_LISTS, _DEFS, _GROOVY = "tests/integration/test_lists", "tests/integration/defs", "jenkins/L0_Test.groovy"
_LAUNCHER, _STAGES = "tensorrt_llm/llmapi/trtllm-llmapi-launch", "jenkins/stages.yml"
_PERF = f"{_DEFS}/perf/test_perf.py"  # its tests are made from the list that pytest is given
_IN_DEFS = f"""\
folder = "{_DEFS}"
command = "pytest"    # `python -m pytest` would let this folder's modules hide installed ones
env = {{ LLM_ROOT = "{{project}}", LLM_BACKEND_ROOT = "{{project}}/triton_backend", stageName = "{{stage}}" }}
"""
# Each where the checkout has its path.
_SETTINGS = {
    f"{_LISTS}/waives.txt": f'waivers = "{_LISTS}/waives.txt"\nroot = ["{_DEFS}", "tests"]\nmatching = "trtllm"\n',
    f"{_LISTS}/test-db": f'test-db = "{_LISTS}/test-db"\n',
    f"{_LISTS}/qa": f'test-lists = ["{_LISTS}/qa/*.txt"]\n',
}
_STARTS = {
    _DEFS: _IN_DEFS + 'pytest-args = ["--output-dir={output}"]\n',
    _PERF: _IN_DEFS + 'pytest-args = ["--output-dir={output}", "--perf", "--test-list={list}"]\n',
    "tests/unittest": """\
folder = "tests"
process-per-entry = true
env = { LLM_ROOT = "{project}", PYTHONPATH = "{project}/tests/unittest", stageName = "{stage}" }
""",
}
_PATTERNS = {
    "*-Ray-*": ("tests/unittest", "pytest-args: [--run-ray]"),
    "*_Nodes-*": (_LAUNCHER, f'launcher: ["{{project}}/{_LAUNCHER}"]'),
}


def has_trtllm_layout(folder: Path) -> bool:
    return (folder / _LISTS / "waives.txt").is_file() and (folder / _DEFS).is_dir()


def files_for(folder: Path) -> dict[Path, str]:
    settings = [text for path, text in _SETTINGS.items() if (folder / path).exists()]
    files = {}
    if (folder / _GROOVY).is_file():
        if not (folder / _STAGES).exists() and (patterns := _patterns(folder)):
            files[folder / _STAGES] = f"# More fields for the stages of L0_Test.groovy.\nstages:\n{patterns}"
        settings.append(f'stages = ["{_GROOVY}", "{_STAGES}"]\n' if files else f'stages = "{_GROOVY}"\n')
    settings += [f'\n[start."{path}"]\n{text}' for path, text in _STARTS.items() if (folder / path).exists()]
    return {**files, folder / "reprieve.toml": "".join(settings)}


def _patterns(folder: Path) -> str:
    try:
        names = [name for name, _, _ in read_stage_groovy(folder / _GROOVY)]
    except ReprieveError:  # `check` says what is wrong with the map
        return ""
    return "".join(
        f'  "{pattern}":\n    {field}\n'
        for pattern, (path, field) in _PATTERNS.items()
        if (folder / path).exists() and any(map(pattern_for(pattern).match, names))
    )
