site_name: dimred-dask
# This theme, without highlight.js, loads nothing from other hosts.
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - def_list
  - toc: { toc_depth: 2 }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            docstring_section_style: list
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
hooks:
  - docs/reference/build.py
exclude_docs: |
  *.py
  __pycache__/
nav:
  - A first run: index.md
  - Walk-throughs:
      - Genes: genes.md
      - Survival: survival.md
      - Faces: faces.md
      - A paper's table: tables.md
  - How to:
      - Read your files: inputs.md
      - Compare methods: search.md
      - Choose the outcome and the samples: outcomes.md
      - Publish a signature: signatures.md
      - Join several matrices: assays.md
      - Understand a refusal: checks.md
      - Use a model on new data: cohorts.md
      - Find clusters: explore.md
      - Search large data: large.md
      - Work in Python: python.md
      - Run on a cluster or a schedule: operations.md
  - Methods:
      - Which to use: methods/index.md
      - methods/linear.md
      - methods/fisher.md
      - methods/subclass.md
      - methods/graph.md
      - methods/sparse-pca.md
      - methods/scores.md
  - Reference:
      - glossary.md
      - reference/commands.md
      - reference/settings.md
      - reference/api.md
  - Evidence:
      - performance.md
      - replication.md
  - Contributing:
      - architecture.md
