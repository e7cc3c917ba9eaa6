# From the checkout: conda env create -f environment.yml. Dependencies are listed in pyproject.toml.
name: strcr
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --editable .[dev]
