site_name: fourierswarm
theme: readthedocs
strict: true
hooks: [docs/hooks.py]
exclude_docs: "*.py*"
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Guides:
      - compare.md
      - balance.md
      - monitor.md
      - changes.md
      - predict.md
      - synthetic.md
      - generate.md
      - meanfield.md
      - kernels.md
      - reading.md
      - scale.md
      - privacy.md
  - Reference:
      - api.md
      - commands.md
      - limits.md
      - CHANGELOG.md
  - Benchmarks:
      - benchmarks/index.md
      - benchmarks/compare.md
      - benchmarks/balance.md
      - benchmarks/monitor.md
      - benchmarks/changes.md
      - benchmarks/dependence.md
      - benchmarks/predict.md
      - benchmarks/tables.md
      - benchmarks/pictures.md
      - benchmarks/speed.md
  - Background:
      - method.md
      - paper.md
      - architecture.md
