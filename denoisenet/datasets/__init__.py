"""Training images: sources, the store that holds them, and the tf.data pipelines."""
