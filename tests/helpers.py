import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "data/samples"
COMMAND = [sys.executable, "-m", "denoisenet"]
_TWO_CPUS = """
import tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from denoisenet.training.devices import process_devices
assert process_devices().strategy.num_replicas_in_sync == 2
"""


def sample(name="astronaut", size=96, grey=False):
    image = Image.open(SAMPLES / f"{name}.png")
    height, width = (size, size) if isinstance(size, int) else size
    return np.array(image.convert("L" if grey else "RGB"))[60 : 60 + height, 90 : 90 + width]


def add_noise(clean, sigma=25, seed=0):
    noisy = clean + np.random.default_rng(seed).normal(0, sigma, clean.shape)
    return np.rint(noisy).clip(0, 255).astype(np.uint8)


def psnr(clean, other, peak=255):
    return 10 * np.log10(peak**2 / max(np.mean((clean.astype(float) - other) ** 2), 1e-10))


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def read(path):
    with Image.open(path) as image:
        return np.array(image)


def command(*arguments, **options):
    """Runs denoisenet in a new process."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )


def warnings_in(err):
    """What a command said, but for the noise that it found."""
    return re.sub(r".*: found (noise of about|next to no noise).*\n", "", err)


def make_faces(folder, count=12, size=(20, 16)):
    """Aligned grey images: one picture at different brightness and slightly shifted."""
    face = np.array(Image.open(SAMPLES / "astronaut.png").convert("L").reduce(8)).astype(float)
    for index in range(count):
        top, left = 4 + index % 2, 12 + index % 3
        pixels = face[top : top + size[0], left : left + size[1]] * (0.6 + 0.03 * index)
        save(folder / f"{index:02}.png", pixels.astype(np.uint8))
    return folder


def on_two_cpus(script):
    """Runs Python code in a process that has two devices."""
    subprocess.run([sys.executable, "-c", _TWO_CPUS + script], check=True, cwd=ROOT)
