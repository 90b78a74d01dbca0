site_name: oddsmith
site_description: Exact, fast logistic and linear regression, from a file to a saved model.
strict: true
validation:
  omitted_files: warn
  anchors: warn
theme:
  name: readthedocs
  highlightjs: false  # It would be fetched from another site.
  navigation_depth: 2
extra_css: [site.css]
markdown_extensions:
  - pymdownx.highlight: {noclasses: true, pygments_lang_class: true}
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            # The signatures and help of `fit` and the estimators are made from the table of options.
            force_inspection: true
            extensions: [docs/inspection.py]
            docstring_options: {warnings: false, returns_multiple_items: false}
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
nav:
  - Start:
      - Overview: index.md
      - tutorial.md
      - method.md
      - translation.md
  - Your job:
      - clinical.md
      - studies.md
      - credit.md
      - spam.md
      - flexible.md
      - deployment.md
  - Reference:
      - fitting.md
      - data.md
      - links.md
      - designs.md
      - large-data.md
      - report.md
      - calculator.md
      - model.md
      - api.md
      - model-file.md
      - performance.md
  - For contributors:
      - architecture.md
