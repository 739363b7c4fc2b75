"""Write the man page from the program's own help. Usage: make_manual.py PROGRAM FILE"""

import re
import subprocess
import sys
from pathlib import Path


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def escaped(text: str) -> str:
    return "\\&" + " ".join(text.split()).replace("\\", "\\e").replace("-", "\\-")


def options_in(help_text: str) -> list[str]:
    found = re.findall(r"^ +(--[a-z-]+(?: [A-Z]\S*)?)\s{2,}(.*(?:\n {20,}\S.*)*)", help_text, re.M)
    return [f".TP\n.B {escaped(flag)}\n{escaped(meaning)}" for flag, meaning in found]


def main() -> None:
    program, file = sys.argv[1:]
    top = output_of(program, "--help")
    commands = re.findall(r"^  ([a-z][a-z-]+) {2,}(.+)", top, re.M)
    options = {name: options_in(output_of(program, name, "--help")) for name, _ in commands}
    common = options["info"]
    page = [f'.TH PRUNE 1 "" "{output_of(program, "--version").strip()}"']
    page += [".SH NAME", "prune \\- make trained CNNs smaller and faster"]
    page += [".SH SYNOPSIS", ".B prune \\-\\-recipe", '.IR FILE " [" OPTION ]...', ".br"]
    page += [
        ".B prune",
        '.IR COMMAND " [" OPTION ]...',
        ".SH DESCRIPTION",
        escaped(top.splitlines()[0]),
    ]
    page += [".SH OPTIONS OF EVERY COMMAND", *common, ".SH COMPRESSING"]
    page += [option for option in options_in(top) if option not in common]
    page += [".SH COMMANDS"]
    for name, summary in commands:
        page += [f".SS {escaped(name)}", escaped(summary)]
        page += [option for option in options[name] if option not in common]
    page += [".SH EXIT STATUS", "0 for success, 2 for bad input, and 1 for any other failure."]
    page += [".SH SEE ALSO", "The manual, in", ".I share/doc/prune", "of the installation."]
    Path(file).write_text("\n".join(page) + "\n")


if __name__ == "__main__":
    main()
