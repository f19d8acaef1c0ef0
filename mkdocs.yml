site_name: rankprior
theme:
  font: false
markdown_extensions:
  - tables
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            members_order: source
nav:
  - index.md
  - Tutorials:
      - tutorials/tuning.md
      - tutorials/raters.md
      - tutorials/sampling.md
      - tutorials/extending.md
  - Models:
      - catalogue.md
      - groups.md
      - raters.md
      - choice.md
  - Guides:
      - inputs.md
      - tuning.md
      - sampling.md
      - warehouse.md
      - reports.md
  - Reference:
      - cli.md
      - api.md
      - formats.md
      - limits.md
      - benchmarks.md
      - data.md
      - architecture.md
