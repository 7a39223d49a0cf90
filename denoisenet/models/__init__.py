"""The Keras models. Each maps images to images; `base.ImageModel` has the contract."""
