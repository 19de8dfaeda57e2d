"""Estimates how near the AArch64 kernels come to a core's peak, without the core.

qemu traces a kernel in a real call, and llvm-mca times those instructions in the order that they ran. So the
branches, the prefetching and the work around each loop all count. No load misses a cache.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from itertools import dropwhile, islice
from typing import NamedTuple

# Instructions from the first multiply on: enough for two panels, with the copies that they need.
TRACED = 170_000
OLDEST_LLVM = 19
FEATURES = "+dotprod,+i8mm,+bf16"
# Neoverse N1 is the Cortex-A76's twin. N2, the A710's, also has i8mm and bf16.
CORES = {"neon": "neoverse-n1", "neondot": "neoverse-n1", "neoni8mm": "neoverse-n2", "neonbf16": "neoverse-n2"}


class Case(NamedTuple):
    name: str
    kernel_set: str
    call: str  # the arguments of call.c
    functions: str
    multiply: str  # the instruction whose peak is meant
    floor: int = 0  # the percentage that --check wants, with no spills


STRIPS = "integer_on_strips|strip_of_.*"
CASES = [
    Case("f32 tile", "neon", "packed f32 f32 48 256 256", "tile_real", "fmla", 90),
    Case("f16 tile, 12 rows", "neon", "packed f32 f16 12 512 256", "tile_f16", "fmla"),
    Case("f16 tile", "neon", "packed f32 f16 48 512 256", "tile_real|load", "fmla", 85),
    Case("bf16 tile, 12 rows", "neon", "packed f32 bf16 12 512 256", "tile_bf16", "fmla"),
    Case("bf16 tile", "neon", "packed f32 bf16 48 512 256", "tile_real|load", "fmla", 85),
    Case("f64 tile", "neon", "packed f64 f64 48 256 256", "tile_real", "fmla", 90),
    Case("f32 dot, 4 rows", "neon", "linear f32 f32 4 256 1024", "dot_real", "fmla"),
    Case("f32 dot, 1 row", "neon", "linear f32 f32 1 256 1024", "dot_real", "fmla"),
    Case("Q4_0 expanded", "neon", "packed f32 q4_0 48 1024 256", "expand_q4_0|tile_real", "fmla", 82),
    Case("Q4_0 widened, 4 rows", "neon", "packed f32 q4_0 4 1024 256", "widening_tile_.*", "fmla"),
    Case("I8 tile", "neondot", "fast f32 i8 72 1024 256", "integer_tile_i8", "sdot", 65),
    Case("Q8_0 tile", "neondot", "fast f32 q8_0 72 1024 256", "integer_tile_q8_0", "sdot", 65),
    Case("Q4_0 tile", "neondot", "fast f32 q4_0 72 1024 256", "integer_tile_q4_0", "sdot", 65),
    Case("Q4_K tile", "neondot", "fast f32 q4_k 72 1024 256", STRIPS, "sdot", 45),
    Case("Q6_K tile", "neondot", "fast f32 q6_k 72 1024 256", STRIPS, "sdot", 45),
    Case("Q4_0, 4 rows", "neondot", "fast f32 q4_0 4 1024 256", "integer_tile_q4_0", "sdot"),
    Case("Q8_0, 1 row", "neondot", "fast f32 q8_0 1 1024 256", "integer_tuned_row_q8_0", "sdot"),
    Case("Q4_0, 1 row", "neondot", "fast f32 q4_0 1 1024 256", "integer_tuned_row_q4_0", "sdot"),
    Case("Q4_K, 1 row", "neondot", "fast f32 q4_k 1 1024 256", "integer_row_q4_k", "sdot"),
    Case("Q8_0 tile", "neon", "fast f32 q8_0 72 1024 256", "integer_tile_q8_0", "smull|smlal2?", 90),
    Case("Q4_0, 1 row", "neon", "fast f32 q4_0 1 1024 256", "integer_tuned_row_q4_0", "smull|smlal2?"),
    Case("Q8_0 tile", "neoni8mm", "fast f32 q8_0 72 1024 256", "integer_tile_q8_0", "smmla", 40),
    Case("Q4_K tile", "neoni8mm", "fast f32 q4_k 72 1024 256", STRIPS, "smmla"),
    Case(
        "bf16 by bf16 tile", "neonbf16", "packed bf16 bf16 48 512 256", "tile_both_pairs|load_pairs", "bfdot", 75
    ),
    Case("attention, prompt", "neon", "attention f32 f32 64 256 64", "chains_of_panel", "fmla"),
    Case("attention, scores of a token", "neon", "attention f32 f16 1 1024 64", "score_in_place", "fmla"),
    Case("attention, values of a token", "neon", "attention f32 f16 1 1024 64", "chains_of_panel", "fmla"),
    Case("3x3 convolution", "neon", "conv f32 f32 12 64 3", "tile_addressed", "fmla"),
    Case("3x3 depthwise", "neon", "depthwise f32 f32 32 64 3", "depthwise", "fmla"),
]


class Function(NamedTuple):
    name: str
    code: dict[int, str]


def llvm(tool: str) -> str:
    """Older ones take an older core's model for the Neoverse N1."""
    for name in [tool] + [f"{tool}-{version}" for version in range(OLDEST_LLVM, OLDEST_LLVM + 20)]:
        if shutil.which(name):
            version = re.search(r"version (\d+)", subprocess.check_output([name, "--version"], text=True))
            if version and int(version[1]) >= OLDEST_LLVM:
                return name
    sys.exit(f"model.py needs {tool} from LLVM {OLDEST_LLVM} or later")


def without_addresses(instruction: str) -> str:
    """A trace goes straight on, so a jump may lead anywhere. llvm-mca would give a call 100 cycles."""
    if re.match(r"(bl|blr|br|ret)\b", instruction):
        return "b ."
    return re.sub(r"0x[0-9a-f]+ <.*", ".", instruction.split("//")[0]).strip()


def disassemble(program: str) -> list[Function]:
    command = [llvm("llvm-objdump"), "-d", "--no-show-raw-insn", f"--mattr={FEATURES}", program]
    functions: list[Function] = []
    for line in subprocess.check_output(command, text=True).splitlines():
        if label := re.match(r"[0-9a-f]+ <([^.>]+).*>:", line):
            functions.append(Function(label[1], {}))
        elif instruction := re.match(r" +([0-9a-f]+):\s+(.*)", line):
            functions[-1].code[int(instruction[1], 16)] = without_addresses(instruction[2].expandtabs(1))
    return functions


def trace(program: str, functions: list[Function], case: Case) -> list[str]:
    chosen = [function.code for function in functions if re.fullmatch(case.functions, function.name)]
    code = {address: text for part in chosen for address, text in part.items()}
    if not code:
        sys.exit(f"{program} has no function {case.functions}")
    ranges = ",".join(f"{min(part):#x}..{max(part):#x}" for part in chosen)
    command = ["qemu-aarch64", "-cpu", "max", "-d", "exec,nochain", "-dfilter", ranges, "-D", "/dev/stdout"]
    # qemu 8.1 renamed the setting.
    settings = os.environ | {"OPS_ISA": case.kernel_set, "QEMU_SINGLESTEP": "1", "QEMU_ONE_INSN_PER_TB": "1"}
    with subprocess.Popen([*command, program, *case.call.split()], env=settings, stdout=subprocess.PIPE) as qemu:
        assert qemu.stdout
        every = (code[int(line.split(b"/")[1], 16)] for line in qemu.stdout)
        ran = list(islice(dropwhile(lambda text: not re.match(case.multiply, text), every), TRACED))
        qemu.kill()
    if not ran:
        sys.exit(f"{case.name}: no {case.multiply} ran in {case.functions}")
    return ran


def cycles(instructions: list[str], core: str) -> int:
    command = [llvm("llvm-mca"), "-mtriple=aarch64", f"-mcpu={core}", f"-mattr={FEATURES}", "-iterations=1"]
    views = ["-instruction-info=false", "-resource-pressure=false"]
    report = subprocess.check_output(command + views, input="\n".join(instructions), text=True)
    return int(re.findall(r"Total Cycles: +(\d+)", report)[0])


def peak(multiply: str, core: str) -> float:
    """Of such instructions in a cycle, when none waits for another."""
    mnemonic, destination, sources = re.findall(r"(\w+) v\d+(\.\w+), (.*)", multiply)[0]
    sources = re.sub(r"v\d+", "v0", sources)
    burst = [f"{mnemonic} v{register}{destination}, {sources}" for register in range(1, 32)] * 100
    return len(burst) / cycles(burst, core)


def is_spill(instruction: str) -> bool:
    """A whole vector that comes back from the stack. A callee saves only the low halves of registers."""
    return re.match(r"ld(r|ur|p) q.*\[(sp|x29)\b", instruction) is not None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program", help="bench/neon/call, built for AArch64")
    parser.add_argument("--only", default="", metavar="TEXT", help="the cases whose names contain this")
    parser.add_argument("--core", help="another of llvm-mca's cores, such as cortex-a55")
    parser.add_argument("--check", action="store_true", help="only the tiles, which must reach their floors")
    options = parser.parse_args()

    functions = disassemble(options.program)
    missed = []
    print(f"{'estimate':30}{'set':10}{'core':13}{'multiply':10}{'a cycle':>7}{'of peak':>9}{'spills':>8}")
    for case in (case for case in CASES if options.only in case.name and (case.floor or not options.check)):
        core = options.core or CORES[case.kernel_set]
        ran = trace(options.program, functions, case)
        multiplies = [instruction for instruction in ran if re.match(f"({case.multiply}) v", instruction)]
        rate = len(multiplies) / cycles(ran, core)
        percent, spills = 100 * rate / peak(multiplies[0], core), sum(map(is_spill, ran))
        mnemonic = multiplies[0].split()[0]
        print(f"{case.name:30}{case.kernel_set:10}{core:13}{mnemonic:10}{rate:7.2f}{percent:8.0f}%{spills:8}")
        if case.floor and (percent < case.floor or spills):
            missed.append(f"{case.name} on {case.kernel_set} must reach {case.floor}% with no spills")
    if options.check and missed:
        sys.exit("\n".join(missed))


if __name__ == "__main__":
    main()
