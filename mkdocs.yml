site_name: seqmine
site_description: Exact, fast sequential pattern mining
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Choosing a miner: index.md
  - tutorial.md
  - Data:
      - input.md
      - formats.md
      - hierarchies.md
      - info.md
      - generate.md
  - Miners:
      - discover.md
      - choosing.md
      - frequent.md
      - rules.md
      - utility.md
      - periodic.md
      - weighted.md
      - segments.md
      - significant.md
      - stream.md
  - Results:
      - results.md
      - explain.md
      - features.md
  - Reference:
      - running.md
      - reference.md
      - performance.md
      - architecture.md
      - papers.md
