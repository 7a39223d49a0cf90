"""Scripts that reproduce the two papers and benchmark the package."""

import os

os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # as `denoisenet train` does
