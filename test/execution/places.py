"""Where the programs are: in a build folder, or beside this file in a bundle for another machine."""

import os
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
MODULES = HERE / "modules"  # only a bundle has them, as it has no compiler
BUILD = Path(os.environ.get("CLINKER_BUILD", HERE.parent.parent / "build")).resolve()
BIN = HERE if MODULES.is_dir() else BUILD / "bin"


def environment():
    """For a runner. The driver's own cache is enough, and PoCL would compile each kernel again to fill Clinker's."""
    if MODULES.is_dir():
        libraries = os.pathsep.join(filter(None, [str(HERE / "lib"), os.environ.get("LD_LIBRARY_PATH")]))
        own = {"LD_LIBRARY_PATH": libraries}
    else:
        own = {"XDG_CACHE_HOME": str(BUILD / "cache")}
    return os.environ | own | {"CLINKER_CACHE_DIR": ""}


def start_bundle(folder):
    """Copies these scripts and the runner, and gives the folder for modules."""
    shutil.copytree(HERE, folder, ignore=shutil.ignore_patterns("__pycache__", "test_*"), dirs_exist_ok=True)
    subprocess.run([HERE.parents[1] / "tools/copy-runner.sh", BIN / "clinker-run", folder], check=True)
    (folder / MODULES.name).mkdir(exist_ok=True)
    return folder / MODULES.name
