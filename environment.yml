# conda env create && conda activate particlelab && dvc repro
# conda supplies Python. The libraries come from PyPI, at the same versions that `make` installs.
name: particlelab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pip:
      - --constraint constraints.txt
      - dvc
      - jupyterlab
      - pandas
      - papermill
      - scikit-learn
      - seaborn
      - torch
      - torchvision
      - --editable .[pipeline,cluster,test]
