"""Builds the agent in the current folder: `python3 .agent/sdk/build.py OUTPUT.wasm`."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

COMPONENTIZE_PY = "componentize-py==0.25.1"
GUEST_PYTHON = "3.14"
# Many packages ship only platform wheels, yet fall back to pure Python (PyYAML, MarkupSafe). So one platform's
# wheels are taken, whatever this machine is, and their native code is removed.
PLATFORMS = ["manylinux2014_x86_64", *(f"manylinux_2_{glibc}_x86_64" for glibc in range(17, 40))]

SDK = Path(__file__).parent
WIT = Path(".agent/wit")
TOOLS = Path(".agent/tools")
PACKAGES = Path(".agent/packages")
SCRATCH = Path(".agent/build")
PROGRAMS = TOOLS / ("Scripts" if os.name == "nt" else "bin")


class BuildError(Exception):
    pass


def step(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run(*command: str | Path, failure: str, env: dict[str, str] | None = None) -> None:
    done = subprocess.run(command, env=env, capture_output=True, encoding="utf-8", errors="replace", check=False)
    if done.returncode != 0:
        raise BuildError(f"{failure}\n{essence(done.stderr or done.stdout)}")


def essence(output: str) -> str:
    """componentize-py wraps the agent's traceback in one of its own."""
    inner = re.search(r"^AssertionError: (.*?)(?:^Caused by:|\Z)", output, re.DOTALL | re.MULTILINE)
    return (inner[1] if inner else output).strip()


def stamp(contents: object) -> str:
    # A virtual environment does not survive a move or a change of Python.
    return json.dumps([contents, sys.version, os.getcwd()])


def is_current(folder: Path, contents: object) -> bool:
    file = folder / "stamp.json"
    return file.is_file() and file.read_text() == stamp(contents)


def mark_current(folder: Path, contents: object) -> None:
    (folder / "stamp.json").write_text(stamp(contents))


def create_venv(folder: Path, *options: str) -> None:
    failure = "could not create a virtual environment (on Debian and Ubuntu: apt install python3-venv)"
    run(sys.executable, "-m", "venv", "--clear", *options, folder, failure=failure)


def pip_install(*arguments: str | Path, failure: str) -> None:
    options = ["--quiet", "--disable-pip-version-check", "--no-input", "--no-compile", "--only-binary=:all:"]
    run(PROGRAMS / "python", "-m", "pip", "install", *options, *arguments, failure=failure)


def install_tools() -> None:
    if not is_current(TOOLS, COMPONENTIZE_PY):
        step(f"Installing {COMPONENTIZE_PY}")
        create_venv(TOOLS)
        pip_install(COMPONENTIZE_PY, failure=f"could not install {COMPONENTIZE_PY}")
        mark_current(TOOLS, COMPONENTIZE_PY)


def read_dependencies() -> list[str]:
    import tomllib  # Not at the top, so that an older Python gets as far as the version check.

    try:
        project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8")).get("project", {})
    except (OSError, ValueError) as error:
        raise BuildError(f"could not read pyproject.toml: {error}") from None
    dependencies = project.get("dependencies", [])
    if not isinstance(dependencies, list) or not all(isinstance(each, str) for each in dependencies):
        raise BuildError("`dependencies` in pyproject.toml must be a list of strings")
    return dependencies


def site_packages() -> Path:
    return next(PACKAGES.glob("lib/*/site-packages"), PACKAGES / "Lib/site-packages")


def install_packages(dependencies: list[str]) -> None:
    """They go in a virtual environment of their own, so that editors and type checkers can find them too."""
    if is_current(PACKAGES, [GUEST_PYTHON, dependencies]):
        return
    create_venv(PACKAGES, "--without-pip")
    if dependencies:
        step(f"Installing {', '.join(dependencies)}")
        target = [f"--target={site_packages()}", f"--python-version={GUEST_PYTHON}", "--implementation=cp"]
        failure = (
            f"could not install the dependencies. Each needs a wheel for Python {GUEST_PYTHON}; "
            "copy a pure-Python package that has none into the project."
        )
        pip_install(*target, *(f"--platform={name}" for name in PLATFORMS), "--", *dependencies, failure=failure)
        for library in list(site_packages().rglob("*.so")):
            library.unlink()
        if native := native_packages():
            step(f"Left out the native code of {', '.join(native)}; only pure Python runs in an agent")
    mark_current(PACKAGES, [GUEST_PYTHON, dependencies])


def native_packages() -> list[str]:
    records = "".join(record.read_text(encoding="utf-8") for record in site_packages().glob("*.dist-info/RECORD"))
    return sorted(set(re.findall(r"^(\w+)[^,\n]*\.so,", records, re.MULTILINE)))


def componentize(output: Path) -> None:
    step(f"Building {output}")
    SCRATCH.mkdir(exist_ok=True)
    built = SCRATCH / "agent.wasm"
    command: list[str | Path] = [PROGRAMS / "componentize-py", "-d", WIT, "-w", "agent", "componentize"]
    command += ["-p", ".", "-p", SDK, "-o", built, "agentyard._entry"]
    # Without VIRTUAL_ENV, it would bundle whatever happens to be installed on this machine.
    env = {**os.environ, "VIRTUAL_ENV": str(PACKAGES.resolve()), "RUST_BACKTRACE": "0"}
    try:
        run(*command, env=env, failure="could not build the agent")
    except BuildError as error:
        raise BuildError(f"{error}{native_advice(str(error))}") from None

    # A host may be watching the output, so it must never be half written.
    output.parent.mkdir(parents=True, exist_ok=True)
    partial = output.with_name(f".{output.name}.partial")
    shutil.move(built, partial)
    partial.replace(output)


def native_advice(failure: str) -> str:
    blamed = [name for name in native_packages() if re.search(rf"(File \"|module named '){name}\b", failure)]
    if not blamed or not re.search("ImportError|ModuleNotFoundError", failure):
        return ""
    return (
        f"\n{', '.join(blamed)} needs a native extension, which cannot run in an agent. Use a pure-Python package "
        'or version instead (for pydantic, "pydantic<2"), or put that work behind an HTTP service.'
    )


def main(arguments: list[str]) -> None:
    if sys.version_info < (3, 11):
        raise BuildError(f"building needs Python 3.11 or later, and {sys.executable} is {sys.version.split()[0]}")
    if len(arguments) != 1:
        raise BuildError("usage: build.py OUTPUT.wasm")
    if not Path("agent.py").is_file():
        raise BuildError("there is no agent.py in this folder")
    dependencies = read_dependencies()
    install_tools()
    install_packages(dependencies)
    componentize(Path(arguments[0]))


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (BuildError, OSError) as error:
        sys.exit(f"error: {error}")
