"""Run the examples and save their pictures: python examples/gallery.py FOLDER [NAME ...]"""

import argparse
import io
import runpy
import time
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from PIL import Image

SCRIPTS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.py")) if path.stem != "gallery"}


def save_small(figure: Figure, path: Path) -> None:
    """With a palette, a plot takes a third of the bytes."""
    drawn = io.BytesIO()
    figure.savefig(drawn, dpi=90)
    Image.open(drawn).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(SCRIPTS), help=", ".join(SCRIPTS))
    options = parser.parse_args()
    if unknown := set(options.names) - SCRIPTS.keys():
        parser.error(f"there is no example {min(unknown)!r}; choose from {', '.join(SCRIPTS)}")
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.names:
        example, began = runpy.run_path(str(SCRIPTS[name])), time.perf_counter()
        outcome = example["experiment"]()
        print(f"{name:<22} {time.perf_counter() - began:6.2f} s", flush=True)
        save_small(example["draw"](outcome), options.folder / f"{name}.png")
        plt.close("all")


if __name__ == "__main__":
    main()
