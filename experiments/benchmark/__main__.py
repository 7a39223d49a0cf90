"""Scores our models and the peers on the same pixels: PSNR, SSIM, time and peak memory."""

from experiments.benchmark.quality import main
from experiments.common import run_main

if __name__ == "__main__":
    run_main(main)
