# From the checkout: conda env create -f environment.yml. pyproject.toml lists the dependencies, and
# constraints.txt their tested versions.
name: strcr
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[dev]
