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
  - Guides:
      - guides/find-faces-and-people.md
      - guides/train-a-class.md
      - guides/compare-representations.md
      - guides/count-in-video.md
      - guides/hide-faces.md
  - Topics:
      - detecting.md
      - archives.md
      - training.md
      - labels.md
      - network.md
      - evaluating.md
      - comparing.md
      - workbench.md
      - export.md
      - migrating.md
      - performance.md
  - Models:
      - models/face.md
      - models/person.md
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
