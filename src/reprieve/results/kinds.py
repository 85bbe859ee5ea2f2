"""What kind of failure it is, and whether it leaves its process unfit for other tests."""

import re
from collections.abc import Sequence

from reprieve.config.settings import KindRule
from reprieve.results.inner_errors import root_causes
from reprieve.results.metrics import BAD_METRIC, REGRESSION
from reprieve.results.outcomes import Failure

OUTAGE_SHARE, OUTAGE_TESTS = 0.9, 10
OUT_OF_MEMORY, GPU_FAULT, TIMEOUT, CRASH = "out_of_memory", "gpu_fault", "timeout", "crash"
ASSERTION, IMPORT, INFRASTRUCTURE, OTHER = "assertion", "import", "infrastructure", "other"
OF_THE_GATE = {REGRESSION: "regression", BAD_METRIC: "bad_metric"}

# After each of these CUDA's runtime fails every later call with the same error, until the process ends.
_STICKY = {
    "illegal address": r"illegal memory access|illegal.?address|memory access fault by gpu",
    "assert": r"device-side assert\b|cuda.?error.?assert",
    "launch failure": r"unspecified launch failure|error.?launch.?fail(?:ed|ure)",
    "misaligned": r"misaligned.?address",
    "instruction": r"illegal.?instruction(?: was encountered|\b(?=.*cuda))|cuda.?error.?illegal.?instruction",
    "launch timeout": r"launch timed out|error.?launch.?timeout",
    "stack": r"hardware.?stack.?error|invalid program counter|not supported on global/shared address space"
    r"|cuda.?error.?invalid.?(?:pc\b|address.?space)",
    "ecc": r"uncorrectable (?:ecc|nvlink) error|(?:ecc|nvlink).?uncorrectable",
    "tensor memory": r"tensor memory not completely freed|tensor.?memory.?leak",
    "contained": r"invalid access of peer gpu memory|cuda.?error.?contained",
    "mps": r"mps.?client.?(?:has been )?terminated",
    "external": r"async error has occurr?ed in external entity|cuda.?error.?external.?device",
}
_STICKY_PATTERNS = {name: re.compile(pattern) for name, pattern in _STICKY.items()}
_STICKY_HINT = re.compile(r"illegal|device-side|launch|misaligned|cuda|uncorrectable|gpu|tensor memory|mps")
# How libraries report a context that is already broken.
_FOLLOW_ON = re.compile(
    r"(?i)cu(?:blas|dnn|sparse|solver|fft|rand)_(?:status_)?(?:exec|internal|not_init|alloc|mapping)"
    r"|unhandled cuda error|cuda (?:runtime )?error(?!: (?:out of memory|invalid|no kernel))|previous error"
)
_FROM_A_CHILD = re.compile("ProcessRaised|CalledProcess|ChildFailed|RayTask|RayActor|Remote")
_FIRST_SIGN = re.compile("CU(?:BLAS|DNN)_STATUS_EXECUTION_FAILED")
_PATTERNS = {
    INFRASTRUCTURE: r"uncorrectable (?:ecc|nvlink)|ecc.?uncorrectable|fallen off the bus|gpu is lost"
    r"|\bxid\b(?: \(pci[^)]*\))?[ :=#]+\d|nvrm: xid|\bxid errors?\b|driver (?:on your system )?(?:is )?too old"
    r"|no hip gpus|no rocm-capable device|nvml/rm version mismatch|librmversionmismatch|failed to initialize nvml"
    r"|unable to initialize backend '|unsupported display driver|forward compatibility was attempted"
    r"|driver is a stub library|valid grid license|mps client failed to connect|between the mps server and"
    r"|mps server is not ready|required to (?:create mps client|support device connections) have been exhausted"
    r"|cuda.?error.?(?:system.?(?:driver.?mismatch|not.?ready)|compat.?not.?supported|insufficient.?driver|no.?device"
    r"|devices?.?unavailable|stub.?library|device.?not.?licensed|mps.?(?:connection|rpc|server|max))"
    r"|no cuda(?:-capable device| gpus are available)|found no nvidia driver|driver/library version mismatch"
    r"|cuda driver (?:version is insufficient|initiali[sz]ation failed)|driver not loaded|cuda unknown error"
    r"|is/are busy or unavailable|system not yet initialized|no space left on device|disk quota exceeded"
    r"|stale (?:nfs )?file handle|temporary failure in name resolution|network is unreachable|no route to host"
    r"|node_fail|due to node failure|(?:pod|agent) was (?:evicted|deleted|removed)",
    OUT_OF_MEMORY: r"out.?of.?memory|\bmemoryerror|bad_alloc|cannot allocate memory|can't allocate memory"
    r"|status_alloc_failed|resource_exhausted|oom.?kill|cudaerrormemoryallocation",
    GPU_FAULT: r"cuda (?:runtime )?error|cuda_error|hip error|nccl (?:error|failure)|nccl\w+error"
    r"|cu(?:blas|dnn|sparse|solver)_status_|illegal memory access|device-side assert\b"
    r"|cuda driver error|error \[cuda\]|cufft.?error|nccl communicator",
    CRASH: r"^crash:|worker '\w+' crashed|segmentation fault|\bsig(?:segv|abrt|bus|kill|ill)\b|core dumped"
    r"|fatal python error|brokenprocesspool|terminated unexpectedly|crashed with signal"
    r"|running the test exited with status|\bexitcode *: -\d",
    TIMEOUT: r"^\w*timeout\w*(?::|$)|\btimed out\b|operation timeout",
    IMPORT: r"^(?:import|modulenotfound|syntax)error",
    ASSERTION: r"^(?:assertion\w*|failed|comparisonfailure|require|check)(?::|$)|^assert|expected|accuracy",
}


class Kinds:
    """Sorts failures: by the project's own rules first, and then by the patterns above."""

    def __init__(self, rules: Sequence[KindRule] = ()) -> None:
        self._rules = [(re.compile(rule.pattern), rule) for rule in rules]

    def rule_for(self, failure: Failure) -> KindRule | None:
        texts = (failure.whole, *root_causes(failure)) if self._rules else ()
        return next((rule for pattern, rule in self._rules if any(map(pattern.search, texts))), None)

    def of(self, failure: Failure) -> str:
        if rule := self.rule_for(failure):
            return rule.kind
        if failure.type in OF_THE_GATE:
            return OF_THE_GATE[failure.type]
        if failure.timed_out:
            return TIMEOUT
        roots, own = root_causes(failure), failure.whole
        # A test that asserts something about an error message has not had that error.
        if own.startswith(("AssertionError: assert ", "AssertionError: Regex pattern did not")):
            if not roots or "Regex" in own[:30]:
                return ASSERTION
            own = failure.type
        text = "\n".join((own, *roots)).lower()
        kind = next((kind for kind, pattern in _PATTERNS.items() if re.search(pattern, text)), OTHER)
        if kind == ASSERTION and failure.type.endswith(("Error", "Exception")) and "Assert" not in failure.type:
            kind = OTHER
        if kind in (ASSERTION, OTHER) and self.poison_in(failure):
            return GPU_FAULT
        return IMPORT if failure.phase == "collect" and kind in (ASSERTION, OTHER) else kind

    def is_lethal(self, failure: Failure) -> bool:
        """Whether it kills, hangs or poisons its process, so that only SKIP can protect the other tests."""
        return self.of(failure) == CRASH or failure.timed_out or self.poison_in(failure) is not None

    def poison_in(self, failure: Failure) -> str | None:
        """The name of the error, if it is one that breaks the process for later tests."""
        if rule := self.rule_for(failure):
            return rule.kind if rule.poisons else None
        text = failure.message.lower()
        if not _STICKY_HINT.search(text) or text.startswith("assert ") or _FROM_A_CHILD.match(failure.type):
            return None
        is_gpus = re.search(r"cuda|hip|gpu|device|nccl|cublas|triton|illegal memory access|tensor memory|mps cl", text)
        return next((name for name, pattern in _STICKY_PATTERNS.items() if is_gpus and pattern.search(text)), None)


class Poisoning:
    """Follows the failures of one report in order, and tells the victims of an earlier one."""

    def __init__(self, kinds: Kinds) -> None:
        self._kinds = kinds
        self._culprits: dict[str | None, tuple[str, str, int]] = {}
        self._suspects: dict[str | None, tuple[str, int]] = {}

    def culprit_of(self, test: str, failure: Failure, process: str | None, position: int) -> int | None:
        """The position of the failure that this one only follows from."""
        poison, earlier = self._kinds.poison_in(failure), self._culprits.get(process)
        if earlier and earlier[1] != test:
            follows = poison == earlier[0] if poison else _FOLLOW_ON.search(failure.message)
            if follows:
                return earlier[2]
        # A fault inside a library's kernel shows first as that library's error, and by its name in the next test.
        suspect = self._suspects.pop(process, None)
        if poison and not earlier and suspect and suspect[0] != test and suspect[1] == position - 1:
            self._culprits[process] = (poison, *suspect)
            return suspect[1]
        if not poison and _FIRST_SIGN.search(failure.message):
            self._suspects[process] = (test, position)
        if poison and not (earlier and earlier[:2] == (poison, test)):
            self._culprits[process] = (poison, test, position)  # another fault means another context
        return None


def has_died(failure: Failure) -> bool:
    """Whether the test's own process did. XML gives no type to the death of an xdist worker or a forked test."""
    return failure.type == "Crash" or (not failure.type and bool(re.search(_PATTERNS[CRASH], failure.message.lower())))


def looks_like_outage(failed: int, ran: int, least: int = 2 * OUTAGE_TESTS) -> bool:
    """Whether so many tests failed that the machine is the likelier cause."""
    return failed >= least and failed >= OUTAGE_SHARE * ran
