"""Times `gnnserve extract` on one document against importing onnxruntime, as whole processes."""

import compileall
import os
import subprocess
import sys
from pathlib import Path

from timing import header, interleaved, row

EXAMPLE = Path(__file__).parent.parent / "examples" / "receipt.json"
COMMANDS = {
    "import onnxruntime": [sys.executable, "-c", "import onnxruntime"],
    "gnnserve extract": [Path(sys.executable).with_name("gnnserve"), "extract", EXAMPLE],
}

if __name__ == "__main__":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    for folder in ("base", "cli", "graphs", "receipts", "runtime"):  # As pip does when it installs.
        compileall.compile_dir(EXAMPLE.parent.parent / folder, quiet=1)
    runs = {
        name: lambda c=command: subprocess.run(c, check=True, capture_output=True)
        for name, command in COMMANDS.items()
    }
    bare, ours = interleaved(runs, least=11).values()
    header(*(f"{name}, ms" for name in COMMANDS), "Ratio")
    row(bare, ours, ours / bare)
