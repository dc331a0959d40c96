# docs/parameters.md describes every setting. To add your own data, see docs/your-data.md.
size: quick  # quick, standard or paper
seed: 0
root: .  # Where src/, notebooks/, labels/ and reports/ are.

# A collection is a group of datasets that share classes. Every study runs on each that suits it.
collections:
  clouds:
    paper: cloud-cnn
    focus: cloud-a
  plankton:
    paper: ichthynet

datasets:
  # my-flight: {collection: my-clouds, path: data/my-flight}

  # Five simulated campaigns, from two instruments. Their path is the code that makes them.
  cloud-a:
    collection: clouds
    path: src/particlelab/simulate
    simulate_holograms:
      seed: 1
      holograms: 55
      threshold: 0.55
      background_amplitude: 0.38
      wrong_label_share: 0.02
      cloud:
        {wavelength_nm: 355, pixel_um: 3.1, z_min_mm: 20, z_max_mm: 29,
         ice_share: 0.18, ice_median_um: 60, noise: 0.05, scratches_per_hologram: 3, distortion: 0.08}
  cloud-b:
    collection: clouds
    path: src/particlelab/simulate
    simulate_holograms:
      seed: 2
      holograms: 55
      threshold: 0.62
      background_amplitude: 0.46
      wrong_label_share: 0.03
      cloud:
        {wavelength_nm: 355, pixel_um: 2.95, z_min_mm: 28, z_max_mm: 37,
         ice_share: 0.15, ice_median_um: 60, noise: 0.09, scratches_per_hologram: 4, distortion: 0.22}
  cloud-c:
    collection: clouds
    path: src/particlelab/simulate
    simulate_holograms:
      seed: 3
      holograms: 55
      threshold: 0.52
      background_amplitude: 0.46
      wrong_label_share: 0.02
      cloud:
        {wavelength_nm: 355, pixel_um: 2.95, z_min_mm: 28, z_max_mm: 37,
         ice_share: 0.2, ice_median_um: 75, noise: 0.04, scratches_per_hologram: 1, distortion: 0.22}
  cloud-d:
    collection: clouds
    path: src/particlelab/simulate
    simulate_holograms:
      seed: 4
      holograms: 55
      threshold: 0.6
      background_amplitude: 0.38
      wrong_label_share: 0.04
      cloud:
        {wavelength_nm: 355, pixel_um: 3.1, z_min_mm: 20, z_max_mm: 29,
         ice_share: 0.12, ice_median_um: 55, noise: 0.12, scratches_per_hologram: 6, distortion: 0.08}
  cloud-e:
    collection: clouds
    path: src/particlelab/simulate
    simulate_holograms:
      seed: 5
      holograms: 70
      threshold: 0.5
      background_amplitude: 0.38
      wrong_label_share: 0.02
      cloud:
        {wavelength_nm: 355, pixel_um: 3.1, z_min_mm: 20, z_max_mm: 29, particles_per_hologram: 7,
         ice_share: 0.8, ice_median_um: 80, noise: 0.06, scratches_per_hologram: 1, distortion: 0.08}

  # Two simulated sites: a turbid one to train on, and a clear one with smaller animals.
  sea-home:
    collection: plankton
    path: src/particlelab/simulate
    simulate_frames: {seed: 1, frames_per_tow: [60, 35, 75], turbidity: 1}
  sea-far:
    collection: plankton
    path: src/particlelab/simulate
    test_only: true
    simulate_frames:
      {seed: 2, frames_per_tow: [50], turbidity: 0.2, size_scale: 0.55, min_area_px: 200, absent: [SNO, VEL]}

# null keeps the package's value for the size. docs/parameters.md lists those values.
models:
  compact: {input_px: null, width: null, expert_width: null, expert_share: null, max_epochs: null}
  cloud-cnn:
    width: null
    phase: null
    dense_connections: null
    learning_rate: null
    batch_size: null
    max_epochs: null
    patience: null
    fine_tune_learning_rate: null
    fine_tune_patience_share: null
  tree: {min_leaf_size: null, pruning_levels: null}
  svm: {costs: null, gammas: null}
  shadownet: {input_px: null, width: null, learning_rate: null, max_epochs: null, cut_to_smallest_class: null}
  vgg16: {input_px: null, views: null, learning_rate: null, max_epochs: null, cut_to_smallest_class: null}
  resnet50: {input_px: null, views: null, learning_rate: null, max_epochs: null, cut_to_smallest_class: null}
  ichthynet: {trees: null}

studies:
  runs: null
  fine_tune_labels: null
  curve_labels: null
  curve_runs: null
  dense_runs: null
  dense_epochs: null
  min_per_size_bin: null
  tsne_points: null
  timing_particles: null
  forest_share: null
  segmentation_frames: null
  audit_labels: null
  audit_draws: null
  comparison_seeds: null
  selected_labels: null
  selection_runs: null
  selection_datasets: null
