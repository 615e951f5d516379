"""From LLVM's assembly to machine code for this processor, by way of a cache on disk.

A file in the cache is named by a digest of the assembly, the processor and the compiler, and ends
with a checksum. So it cannot be out of date or another processor's, and whatever is wrong with the
cache costs no more than compiling again.
"""

import ctypes
import functools
import hashlib
import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import platformdirs

from pynmfr.common.files import write_atomically
from pynmfr.errors import NMFError, NMFValueError
from pynmfr.terminal import is_watched, say

_SECONDS_BEFORE_NOTICE = 1.5
_seconds_compiling = 0.0
# That of llvmlite 0.44, which numba 0.61 requires.
_IS_LLVM_15 = llvm.llvm_version_info[0] == 15


def _processor() -> tuple[str, int]:
    """Return the features to compile for, and the doubles in a vector."""
    features = llvm.get_host_cpu_features()
    own = 8 if features.get("avx512f") else 4 if features.get("avx") else 2
    if (width := os.environ.get("PYNMFR_VECTOR_WIDTH") or str(own)) not in ("2", "4", "8"):
        raise NMFValueError(f"PYNMFR_VECTOR_WIDTH must be 2, 4 or 8, not {width!r}.")
    wider = {"2": ",-avx", "4": ",-avx512f"}[width] if int(width) < own else ""
    return features.flatten() + wider, int(width)


_FEATURES, LANES = _processor()
_IS_ARM = llvm.get_process_triple().startswith(("aarch64", "arm64"))
REGISTERS = 32 if LANES == 8 or _IS_ARM else 16  # that hold a vector each


def cache_folder() -> Path:
    """Return where machine code is kept: outside the package, so that it outlasts a reinstall."""
    try:
        folder = os.environ.get("PYNMFR_CACHE") or platformdirs.user_cache_dir("pynmfr")
        return Path(folder).expanduser()
    except RuntimeError as error:
        raise NMFValueError(
            "There is no home folder to keep machine code in, so each process compiles its own. "
            "Set PYNMFR_CACHE to the full path of a folder that can be written."
        ) from error


@functools.cache
def _context() -> Any:
    """Return our own store of LLVM's types, apart from the global one that numba uses."""
    if _IS_LLVM_15:
        # Kernels use the opaque pointer, `ptr`. The public switch for it is an environment
        # variable, which would switch numba over as well, and break it.
        return llvm.ContextRef(llvm.ffi.lib.LLVMPY_ContextCreate(True))
    return llvm.create_context()


@functools.cache
def _compiler() -> tuple[Any, Any]:
    """Return LLVM's code generator, and the engine that loads what it writes."""
    try:
        llvm.check_jit_execution()
    except OSError as error:
        raise NMFError(
            "This process may not make memory executable, and pynmfr compiles its arithmetic into "
            "memory. Run it without that restriction: in a systemd unit, set "
            "MemoryDenyWriteExecute=no; under SELinux, allow execmem."
        ) from error
    if _IS_LLVM_15:
        llvm.initialize()
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    windows = sys.platform == "win32"
    for name, function in {
        "pynmfr_allocate": ctypes.pythonapi.PyMem_RawMalloc,
        "pynmfr_free": ctypes.pythonapi.PyMem_RawFree,
        "pynmfr_yield": ctypes.CDLL("kernel32").SwitchToThread
        if windows
        else ctypes.CDLL(None).sched_yield,
    }.items():
        llvm.add_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)
    target = llvm.Target.from_triple(llvm.get_process_triple())
    # Code may be loaded at any address, and POWER reaches it only relative to its own.
    relocation = {"x86": "static", "ppc": "pic"}.get(target.name[:3], "default")
    machine = target.create_target_machine(
        llvm.get_host_cpu_name(), _FEATURES, 2, relocation, "jitdefault", jit=True
    )
    return machine, llvm.create_mcjit_compiler(llvm.parse_assembly("", _context()), machine)


def _optimised(assembly: str, machine: Any) -> Any:
    """Return LLVM's module. Tracing has inlined, unrolled and vectorised, which leaves tidying."""
    module = llvm.parse_assembly(assembly, _context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    if _IS_LLVM_15:  # only its older pass manager offers SROA, which moves variables to registers
        passes = llvm.create_module_pass_manager()
        machine.add_analysis_passes(passes)
        passes.add_sroa_pass()
        passes.add_instruction_combining_pass()
        passes.add_cfg_simplification_pass()
        passes.run(module)
        return module
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2)))
    return module


def _compiled(assembly: str) -> bytes:
    global _seconds_compiling
    began, before, (machine, _) = time.perf_counter(), _seconds_compiling, _compiler()
    code: bytes = machine.emit_object(_optimised(assembly, machine))
    _seconds_compiling += time.perf_counter() - began
    if before < _SECONDS_BEFORE_NOTICE <= _seconds_compiling and is_watched():
        say("pynmfr: compiling for this processor; later calls reuse the code.")
    return code


def _cached(assembly: str, name: str) -> bytes:
    try:
        path = cache_folder() / f"{name}.o"
    except NMFError:
        return _compiled(assembly)

    def checksum(code: bytes) -> bytes:
        return hashlib.sha256(name.encode() + code).digest()

    with suppress(OSError):
        stored = path.read_bytes()
        if stored[-32:] == checksum(stored[:-32]):
            return stored[:-32]
    code = _compiled(assembly)
    with suppress(OSError, NMFError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, code + checksum(code))
    return code


def load(assembly: str, name: str) -> int:
    """Return the address of the function ``@kernel`` in `assembly`, which profilers call `name`."""
    machine, engine = _compiler()
    recipe = [assembly, machine.triple, llvm.get_host_cpu_name(), _FEATURES, llvmlite.__version__]
    name = re.sub("[^A-Za-z_]", "", name)  # LLVM and file systems refuse "<lambda>"
    symbol = f"{name}_{hashlib.sha256(repr(recipe).encode()).hexdigest()[:32]}"
    if not engine.get_function_address(symbol):
        code = _cached(assembly.replace("@kernel(", f"@{symbol}("), symbol)
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
    return int(engine.get_function_address(symbol))
