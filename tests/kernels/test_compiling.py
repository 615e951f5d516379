"""What is compiled when, and a cache with which anything can go wrong."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import llvmlite.binding as llvm
import numpy as np
import pytest

import pynmfr as p
from pynmfr.kernels.jit import address_of, calls, kernel, log, loop, machine, scratch

FIT = """
import pynmfr as p
from pynmfr.kernels.jit import machine
fit = p.nmf(p.rmatrix(40, 9, 1), 3, seed=1)
print(fit.W.tobytes().hex(), machine._seconds_compiling > 0)
"""


def fit_in_new_process(cache, before="", **settings):
    """Return the bits of a fit, and whether anything was compiled for it."""
    environment = os.environ | {"PYNMFR_CACHE": str(cache)} | settings
    output = subprocess.check_output([sys.executable, "-c", before + FIT], env=environment)
    bits, compiled = output.decode().split()
    return bits, compiled == "True"


BITS = p.nmf(p.rmatrix(40, 9, 1), 3, seed=1).W.tobytes().hex()


@pytest.mark.filterwarnings("ignore::pynmfr.errors.NMFWarning")
@pytest.mark.parametrize("method", ["brunet", "lee", "hals", "poisson"])
def test_no_shape_or_argument_compiles_anything_again(method, monkeypatch):
    draw = np.random.default_rng(0).random
    for V in draw((900, 500)), draw((8, 9)):
        p.nmf(V, 2, method, maxIter=12)
    monkeypatch.setattr(machine, "load", None)
    frozen = draw((30, 20))
    frozen.flags.writeable = False
    for V in (
        draw((5, 700)),
        draw((700, 90)).T,
        draw((40, 40))[::2, ::3],
        frozen,
        np.eye(5, dtype=int),
    ):
        assert p.nmf(V, 2, method, maxIter=12).shape[:2] == V.shape


def test_processes_that_fill_the_cache_together_leave_a_whole_one(tmp_path):
    with ThreadPoolExecutor(3) as pool:
        assert {bits for bits, _ in pool.map(fit_in_new_process, [tmp_path] * 3)} == {BITS}
    assert fit_in_new_process(tmp_path) == (BITS, False)


def test_damaged_or_swapped_files_in_the_cache_are_compiled_again(tmp_path):
    fit_in_new_process(tmp_path)
    files = sorted(tmp_path.iterdir())
    contents = [file.read_bytes() for file in files]
    for number, (file, own) in enumerate(zip(files, contents, strict=True)):
        flipped = own[:100] + bytes([own[100] ^ 1]) + own[101:]
        file.write_bytes([b"", own[: len(own) // 2], flipped, contents[number - 1]][number % 4])
    assert fit_in_new_process(tmp_path) == (BITS, True)
    assert [file.read_bytes() for file in files] == contents


def test_another_processors_code_is_never_loaded(tmp_path):
    # LLVM also says "generic" of a processor that is newer than itself.
    name = "x86-64" if llvm.get_host_cpu_name() == "generic" else "generic"
    other = f"import llvmlite.binding as b; b.get_host_cpu_name = lambda: {name!r}"
    fit_in_new_process(tmp_path, other)
    theirs = len(list(tmp_path.iterdir()))
    assert fit_in_new_process(tmp_path) == (BITS, True)
    assert len(list(tmp_path.iterdir())) == 2 * theirs


def test_a_cache_that_cannot_be_made_costs_only_time(tmp_path):
    (tmp_path / "file").touch()  # stops even root from making the folder
    assert fit_in_new_process(tmp_path / "file" / "cache") == (BITS, True)


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files")
def test_a_full_disk_costs_only_the_time_to_compile(tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert fit_in_new_process(tmp_path, full, PYTHONDONTWRITEBYTECODE="1") == (BITS, True)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="hides the user's entry in /etc/passwd")
def test_a_missing_home_folder_costs_only_the_time_to_compile():
    homeless = """import os, pwd
for name in "HOME", "XDG_CACHE_HOME": os.environ.pop(name, None)
pwd.getpwuid = {}.__getitem__"""
    assert fit_in_new_process("", homeless) == (BITS, True)


@pytest.mark.skipif(sys.platform != "linux", reason="uses prctl")
def test_forbidden_executable_memory_is_an_error_even_with_a_full_cache():
    # PR_SET_MDWE, which is how systemd applies MemoryDenyWriteExecute.
    forbid = "import ctypes, sys; ctypes.CDLL(None).prctl(65, 1, 0, 0, 0) == 0 or sys.exit(77)"
    done = subprocess.run([sys.executable, "-c", forbid + FIT], capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip("needs Linux 6.3")
    assert done.returncode == 1
    assert "NMFError: This process may not make memory executable" in done.stderr


@pytest.mark.parametrize("watched", [False, True])
def test_a_long_compilation_is_announced_once_and_only_on_a_terminal(
    watched, monkeypatch, tmp_path, capsys
):
    monkeypatch.setenv("PYNMFR_CACHE", str(tmp_path))
    monkeypatch.setattr(machine, "is_watched", lambda: watched)
    monkeypatch.setattr(machine, "_seconds_compiling", machine._SECONDS_BEFORE_NOTICE - 1e-9)
    for number in range(2):
        machine.load(f"define i64 @kernel() {{ ret i64 {2 * watched + number} }}", "test")
    assert capsys.readouterr().err.count("compiling") == watched


@kernel
def _logarithms(x, out):
    out[0] = log(x.vector(0, lanes=8))


def optimised_for(generator, call):
    traced = calls._traced(call.kernel.function, calls._flatten(call.arguments, [], []), False)
    return machine._optimised(traced, generator)


@pytest.mark.parametrize(
    ("triple", "processor", "instruction"),
    [
        ("x86_64-linux-gnu", "skylake-avx512", r"vfmadd.*zmm"),  # on which LLVM prefers 256 bits
        ("x86_64-linux-gnu", "znver4", r"vfmadd.*zmm"),
        ("arm64-apple-darwin", "apple-m1", r"fmla\.2d"),
    ],
)
def test_other_processors_get_their_widest_vectors(triple, processor, instruction):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    if processor == "znver4" and machine._IS_LLVM_15:
        pytest.skip("LLVM 15 is older than that processor")
    try:
        generator = llvm.Target.from_triple(triple).create_target_machine(processor)
    except RuntimeError:
        pytest.skip("this build of LLVM cannot compile for that processor")
    module = optimised_for(generator, _logarithms(np.ones(8), np.zeros(8)))
    assert re.search(instruction, generator.emit_assembly(module))


@kernel
def _sum_in_scratch(x):
    total = scratch(1)
    total[0] = 0.0
    for i in loop(x.shape[0]):
        total[0] = total[0] + x[i]
    x[0] = total[0]


def test_a_small_scratch_array_stays_in_registers():
    generator, _ = machine._compiler()
    assert "alloca" not in str(optimised_for(generator, _sum_in_scratch(np.ones(3))))


def test_the_address_of_any_array_is_the_one_that_numpy_reports():
    x = np.arange(24.0).reshape(4, 6)
    for view in x, x.T, x[::-1, 2:], x[:0], np.broadcast_to(x[1], (3, 6)), np.ma.array(x)[1:]:
        assert address_of(view) == view.ctypes.data


def test_no_kernel_runs_if_arrays_keep_their_address_elsewhere(monkeypatch):
    monkeypatch.setattr(calls, "_HEADER", calls._HEADER + 8)
    with pytest.raises(p.NMFError, match="cannot find the cells of an array"):
        kernel(lambda x: None)(np.ones(1))
