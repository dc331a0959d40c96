"""The training loop, its schedule, devices, inputs and augmentation."""
