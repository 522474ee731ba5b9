"""Write docs/report.png: the report of a ResNet-18 in which one kernel has grown."""

import os
import subprocess

from saving import ROOT, save
from torch import nn
from zoo import vision

PROFILE = """\
[profile.resnet18]
model = "new.pt2"
baseline = "old.pt2"
total.slowdown = "3%"
layers."layer?.?.conv?".slowdown = "25%"
"""


def main() -> None:
    folder = ROOT / "target" / "demo"
    example = vision("resnet18")
    save(example, "exported", folder / "old")
    example.model.layer3[0].conv2 = nn.Conv2d(256, 256, 5, padding=2, bias=False)
    save(example, "exported", folder / "new")
    (folder / "profiles.toml").write_text(PROFILE)
    flags = ["--profiles", "target/demo/profiles.toml", "--out", "target/demo", "--quiet"]
    subprocess.run(["cargo", "test", "--test", "latency", "--", *flags], cwd=ROOT, check=False)
    browser = ["chromium", "--headless", "--disable-background-networking", "--hide-scrollbars"]
    browser += ["--no-sandbox"] if os.geteuid() == 0 else []
    picture = [f"--screenshot={ROOT / 'docs' / 'report.png'}", "--window-size=1280,1420"]
    subprocess.run([*browser, *picture, (folder / "report.html").as_uri()], check=True)


if __name__ == "__main__":
    main()
