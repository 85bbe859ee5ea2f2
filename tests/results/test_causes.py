import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprieve.results.causes import match_text, signature
from reprieve.results.failure_text import failure_from_junit
from reprieve.results.kinds import Kinds, Poisoning


def failure(message, text=""):
    return failure_from_junit("", message, text)


def cause(message, text="", test="t.py::a"):
    return signature(test, failure(message, text), Kinds().of(failure(message, text)))


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {}", "2.00 GiB. GPU 0 has", "512 bytes. See"),
        ("RuntimeError: bad buffer at {}", "0x7f21a54af890", "0x55d0"),
        ("ConnectionError: refused by {}", "10.0.0.7:8000", "192.168.1.20:41"),
        ("ConnectionError: refused by {}", "node-3:8000", "node-14:41"),
        ("FileNotFoundError: no such file: '{}'", "/tmp/pytest-7/test_a0/m.bin", "models/Alder-48B/config.json"),
        ("ConnectionError: HTTPConnectionPool(host='{}', port=80): Max retries exceeded", "node-a", "gpu-b"),
        ("OSError: cannot open {}", "C:\\a\\b.txt", "/a/b"),
        (
            "KeyError: request {} is lost",
            "1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed",
            "00000000-0000-4000-8000-00000000000a",
        ),
        ("KeyError: request {} is lost", "req-8f3a2c1d", "req-77aa01bc"),
        ("RuntimeError: late since {}", "2026-03-02T14:30:00.123Z", "2026-12-25T01:02:03Z"),
        ("TimeoutError: no answer after {}", "30.5s", "200 ms"),
        ("RuntimeError: shape {} is invalid", "[2, 3]", "[64, 1, 128, -1]"),
        ("RuntimeError: expected scalar type {} but found Float", "Half", "BFloat16"),
        ("AssertionError: loss is {}", "nan", "-1.5e-07"),
    ],
)
def test_what_varies_does_not_split_a_cause_or_enter_its_match(template, one, other):
    assert cause(template.format(one)) == cause(template.format(other))
    assert match_text([failure(template.format(one))]) in failure(template.format(other)).whole


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("{}: bad value", "ValueError", "TypeError"),
        ("KeyError: '{}'", "logits", "scores"),
        ("ModuleNotFoundError: No module named '{}'", "flash_attn", "triton"),
        ("RuntimeError: the worker ended with exit code {}", "1", "137"),
        ("AttributeError: 'M' object has no attribute '{}'", "fc1", "fc2"),
        ("CalledProcessError: Command '['/usr/bin/{}', '-a']' returned non-zero exit status 1.", "nvcc", "cmake"),
        (
            "RuntimeError: NCCL error: unhandled cuda error\nLast error:\nCuda failure {}",
            "217 'no peer'",
            "1 'invalid'",
        ),
        ("RuntimeError: Ninja build failed\n{}", "a.cu:3: error: no such type", "undefined reference to f"),
        ("HTTPError: {} Server Error", "500", "503"),
        ("AssertionError: {}: expected accuracy >= 80", "gsm8k", "mmlu"),
        ("RuntimeError: CUDA error: {}", "misaligned address", "invalid device ordinal"),
        ("RuntimeError: a worker failed\nTraceback:\n  ...\n{}", "KeyError: 'k'", "OSError: gone"),
    ],
)
def test_different_errors_never_share_a_cause(template, one, other):
    assert cause(template.format(one)) != cause(template.format(other))


def test_a_bare_assert_is_known_by_its_place_and_a_wrapper_by_its_cause():
    here, there = "t.py:5: AssertionError", "t.py:9: AssertionError"
    assert (
        cause("assert 1 == 2", here)
        == cause("AssertionError: assert 'a' == 'b'", here)
        != cause("assert 1 == 2", there)
    )
    chain = "E   {}\n\nThe above exception was the direct cause of the following exception:\n\nE   RuntimeError: failed"
    assert cause("RuntimeError: failed", chain.format("KeyError: 'k'")) != cause(
        "RuntimeError: failed", chain.format("OSError: x")
    )


OF_THE_MACHINE = [
    "Error 803: system has unsupported display driver / cuda driver combination",
    "Error 804: forward compatibility was attempted on non supported HW",
    "Error 805: MPS client failed to connect to the MPS control daemon or the MPS server",
    "CUDA error: cudaErrorMpsRpcFailure",
    "CUDA error: MPS server is not ready to accept new MPS client requests",
    "CUDA_ERROR_MPS_MAX_CLIENTS_REACHED",
    "CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED",
    "The NVIDIA driver on your system is too old (found version 11040).",
    "No HIP GPUs are available",
    "Failed to initialize NVML: Driver/library version mismatch",
    "Unable to initialize backend 'cuda': FAILED_PRECONDITION: No visible GPU devices.",
    "NVRM: Xid (PCI:0000:3b:00): 79",
]


@pytest.mark.parametrize(
    ("message", "kind", "poisons"),
    [
        ("RuntimeError: CUDA error: out of memory", "out_of_memory", False),
        ("RuntimeError: Triton Error [CUDA]: invalid argument", "gpu_fault", False),
        ("MemoryError", "out_of_memory", False),
        ("RuntimeError: CUDA error: misaligned address", "gpu_fault", True),
        ("RuntimeError: CUDA error: an illegal instruction was encountered", "gpu_fault", True),
        ("CUDADriverError: CUDA_ERROR_LAUNCH_FAILED: unspecified launch failure", "gpu_fault", True),
        ('failed on setup with "RuntimeError: cudaErrorIllegalAddress"', "gpu_fault", True),
        ("RuntimeError: CUDA error: invalid device ordinal", "gpu_fault", False),
        ("RuntimeError: CUDA error: uncorrectable ECC error encountered", "infrastructure", True),
        ("OSError: [Errno 28] No space left on device", "infrastructure", False),
        # CUDA's errors 721, 226, 810 and 911, in the driver's own words.
        ("RuntimeError: CUDA error: tensor memory not completely freed", "gpu_fault", True),
        (
            "RuntimeError: CUDA error: Invalid access of peer GPU memory over nvlink or a hardware error",
            "gpu_fault",
            True,
        ),
        ("RuntimeError: CUDA error: the MPS client has been terminated by the server", "gpu_fault", True),
        ("CUDADriverError: CUDA_ERROR_EXTERNAL_DEVICE", "gpu_fault", True),
        *((f"RuntimeError: {text}", "infrastructure", False) for text in OF_THE_MACHINE),
        ("KeyError: 'xid'", "other", False),
        ("Failed: Timeout >60.0s", "timeout", False),
        ("subprocess.TimeoutExpired: Command 'x' timed out after 5 seconds", "timeout", False),
        ("failed on setup with \"worker 'gw0' crashed while running 't.py::a'\"", "crash", False),
        ("ModuleNotFoundError: No module named 'x'", "import", False),
        ("assert 'CUDA error: device-side assert' in ''", "assertion", False),
        ("AssertionError: expected accuracy >= 80", "assertion", False),
        ("RuntimeError: expected scalar type Half", "other", False),
    ],
)
def test_kinds(message, kind, poisons):
    assert Kinds().of(failure(message)) == kind
    assert bool(Kinds().poison_in(failure(message))) is poisons


ILLEGAL = "RuntimeError: CUDA error: an illegal memory access was encountered"
CUBLAS = "RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling cublasSgemm"
POISONINGS = {  # each failure's test, process and message; and the position of the last one's culprit
    "the same fault in a later test": ([("a", "gw0", ILLEGAL), ("b", "gw0", ILLEGAL)], 0),
    "a library's error after it": ([("a", "gw0", ILLEGAL), ("b", "gw0", CUBLAS)], 0),
    "a library's error as the first sign": ([("a", "gw0", CUBLAS), ("b", "gw0", ILLEGAL)], 0),
    "an unrelated failure": ([("a", "gw0", ILLEGAL), ("b", "gw0", "KeyError: 1")], None),
    "another fault": ([("a", "gw0", ILLEGAL), ("b", "gw0", "RuntimeError: CUDA error: misaligned address")], None),
    "another process": ([("a", "gw0", ILLEGAL), ("b", "gw1", ILLEGAL)], None),
    "the culprit's own retry": ([("a", "gw0", ILLEGAL), ("a", "gw0", ILLEGAL)], None),
}


@pytest.mark.parametrize(("failures", "culprit"), POISONINGS.values(), ids=POISONINGS)
def test_victims_of_a_poisoned_process(failures, culprit):
    poisoning = Poisoning(Kinds())
    found = [poisoning.culprit_of(test, failure(text), process, n) for n, (test, process, text) in enumerate(failures)]
    assert found == [None, culprit]


@given(st.uuids(), st.ip_addresses(), st.integers(0, 2**48), st.datetimes(), st.lists(st.integers(1, 999), min_size=1))
def test_no_id_address_size_time_or_shape_splits_a_cause(uuid, address, size, time, shape):
    template = "RuntimeError: job {} (req_{}) on {} lost {} bytes at {} when it was {}, holding {}"
    sample = template.format("0" * 8 + "-0000" * 3 + "-" + "0" * 12, "1a2b3c4d", "10.0.0.1", 5, "0x1f", "12:00:00", [1])
    assert cause(template.format(uuid, uuid.hex[:8], address, size, hex(size), time.isoformat(), shape)) == cause(
        sample
    )
