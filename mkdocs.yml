site_name: dimred-dask
# This theme, without highlight.js, loads nothing from other hosts.
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
nav:
  - A first run: index.md
  - Walk-throughs:
      - Genes: genes.md
      - Faces: faces.md
      - A paper's table: tables.md
  - Using it:
      - inputs.md
      - search.md
      - explore.md
      - cohorts.md
      - large.md
      - python.md
      - operations.md
  - Methods:
      - Which to use: methods/index.md
      - methods/linear.md
      - methods/fisher.md
      - methods/subclass.md
      - methods/graph.md
      - methods/sparse-pca.md
      - methods/scores.md
  - Evidence:
      - performance.md
      - replication.md
  - Contributing:
      - architecture.md
