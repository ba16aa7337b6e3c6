site_name: kernel-detector
site_description: The object detector for people without a GPU
site_dir: build/site
theme:
  name: readthedocs
  highlightjs: false
hooks:
  - docs/tools/site.py
exclude_docs: tools/
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - tables
nav:
  - Home: index.md
  - Installing: installing.md
  - Find things:
      - guides/find-faces-and-people.md
      - words.md
      - detecting.md
      - migrating.md
  - Train a class:
      - guides/train-a-class.md
      - workbench.md
      - labels.md
      - training.md
      - network.md
      - evaluating.md
  - Count and hide:
      - guides/count-in-video.md
      - guides/hide-faces.md
      - archives.md
  - Compare representations:
      - guides/compare-representations.md
      - comparing.md
  - Deploy:
      - guides/deploy.md
      - export.md
      - serving.md
  - Models and their figures:
      - performance.md
      - models/face.md
      - models/person.md
      - models/everyday.md
      - models/map.md
      - models/general-map.md
      - data/SOURCES.md
  - The thesis:
      - machines.md
      - thesis-detectors.md
      - thesis-machines.md
      - representation-claims.md
  - Reference:
      - reference/command-line.md
      - reference/python.md
      - model-file.md
      - architecture.md
