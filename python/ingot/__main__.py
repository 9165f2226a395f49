"""The `ingot` command, which hands over to the executable."""

import os
import subprocess
import sys

from ingot._paths import EXECUTABLE, environment


def main() -> None:
    command = [str(EXECUTABLE), *sys.argv[1:]]
    if os.name == "nt":  # where exec does not wait
        sys.exit(subprocess.call(command, env=environment()))
    os.execve(EXECUTABLE, command, environment())


if __name__ == "__main__":
    main()
