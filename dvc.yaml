# plan → prepare → train → collect → merge → study → index. docs/architecture.md explains it.
# Stages read params.yaml through their plans: the subsets of it that `plan` writes.
vars:
  - stage: python -m particlelab.pipeline.stages
  - study_names:
      - datasets
      - label_agreement
      - pixel_kdes
      - input_channels
      - single_dataset
      - merged_datasets
      - fine_tuning_curve
      - baselines
      - size_bins
      - dense_connections
      - misclassified
      - tsne
      - segmentation
      - ensemble
      - tows
      - count_intervals
      - compact_model
      - label_efficiency
      - unknown_classes

stages:
  plan:
    cmd: ${stage}.plan
    params:
      - params.yaml:
    deps:
      - ${root}/labels
      - ${root}/src/particlelab/compact/hyperparameters.py
      - ${root}/src/particlelab/core/models/hyperparameters.py
      - ${root}/src/particlelab/registry/presets.py
      - ${root}/src/particlelab/registry/specs.py
      - ${root}/src/particlelab/pipeline/params.py
      - ${root}/src/particlelab/pipeline/stages/plan.py
    outs:
      - artifacts/plans

  strip:
    cmd: ${stage}.strip
    deps:
      - ${root}/notebooks
      - ${root}/src/particlelab/pipeline/stages/strip.py
    outs:
      - artifacts/notebooks

  prepare:
    foreach: ${datasets}
    do:
      cmd: ${stage}.prepare ${key}
      deps:
        - artifacts/plans/prepare/${key}.json
        - ${item.path}
        - ${root}/src/particlelab/core/models/predictions.py
        - ${root}/src/particlelab/core/particles
        - ${root}/src/particlelab/imaging
        - ${root}/src/particlelab/io
        - ${root}/src/particlelab/pipeline/stages/prepare.py
      outs:
        - artifacts/datasets/${key}

  train:
    matrix:
      size: ["${size}"]
      dataset: ${datasets}
    cmd: ${stage}.train single ${item.size} ${item.dataset}
    deps:
      - artifacts/plans/train/${item.dataset}.json
      - artifacts/datasets/${item.dataset}
      - ${root}/src/particlelab/compact
      - ${root}/src/particlelab/core
      - ${root}/src/particlelab/registry
      - ${root}/src/particlelab/pipeline/collection.py
      - ${root}/src/particlelab/pipeline/stages/train.py
    outs:
      - artifacts/single/${item.size}/${item.dataset}

  collect:
    matrix:
      size: ["${size}"]
    cmd: ${stage}.collect ${item.size}
    deps:
      - artifacts/plans/merge
      - artifacts/datasets
      - artifacts/single/${item.size}
      - ${root}/src/particlelab/pipeline/stages/collect.py
    outs:
      - artifacts/collections/${item.size}

  merge:
    matrix:
      size: ["${size}"]
      collection: ${collections}
    cmd: ${stage}.train merged ${item.size} ${item.collection}
    deps:
      - artifacts/plans/merge/${item.collection}.json
      - artifacts/collections/${item.size}/${item.collection}.json
      - ${root}/src/particlelab/compact
      - ${root}/src/particlelab/core
      - ${root}/src/particlelab/registry
      - ${root}/src/particlelab/pipeline/collection.py
      - ${root}/src/particlelab/pipeline/stages/train.py
    outs:
      - artifacts/merged/${item.size}/${item.collection}

  study:
    matrix:
      size: ["${size}"]
      collection: ${collections}
      study: ${study_names}
    cmd: ${stage}.study ${item.size} ${item.collection} ${item.study}
    deps:
      - artifacts/notebooks/${item.study}.ipynb
      - artifacts/plans/study/${item.collection}.json
      - artifacts/collections/${item.size}/${item.collection}.json
      - artifacts/merged/${item.size}/${item.collection}/runs.json
      - ${root}/src/particlelab/campaign
      - ${root}/src/particlelab/compact
      - ${root}/src/particlelab/core
      - ${root}/src/particlelab/counting
      - ${root}/src/particlelab/imaging
      - ${root}/src/particlelab/io
      - ${root}/src/particlelab/pipeline
      - ${root}/src/particlelab/plots
      - ${root}/src/particlelab/registry
      - ${root}/src/particlelab/simulate
    outs:
      - ${root}/reports/${item.collection}-${item.size}/${item.study}/executed.ipynb
      - ${root}/reports/${item.collection}-${item.size}/${item.study}/galleries
      - ${root}/reports/${item.collection}-${item.size}/${item.study}/summary.md: {cache: false}
      - ${root}/reports/${item.collection}-${item.size}/${item.study}/about.json: {cache: false}
      - ${root}/reports/${item.collection}-${item.size}/${item.study}/pdf: {cache: false}
      - ${root}/reports/${item.collection}-${item.size}/${item.study}/tables: {cache: false}
    metrics:
      - ${root}/reports/${item.collection}-${item.size}/${item.study}/metrics.json: {cache: false}
    plots:
      - ${root}/reports/${item.collection}-${item.size}/${item.study}/figures: {cache: false}

  # Every index stage rewrites reports/README.md from all reports, so none declares it as an output.
  index:
    matrix:
      size: ["${size}"]
      collection: ${collections}
    cmd: ${stage}.index
    deps:
      - ${root}/reports/${item.collection}-${item.size}
      - artifacts/plans/merge
      - ${root}/src/particlelab/io/listing.py
      - ${root}/src/particlelab/pipeline/formatting.py
      - ${root}/src/particlelab/pipeline/stages/index.py
