site_name: ortlet
site_description: A small, fast ONNX runtime for edge devices
strict: true
use_directory_urls: false # so that site/ can be read without a server

hooks: [docs/operators.py, docs/performance.py, docs/reference.py]
exclude_docs: |
  *.py
  __pycache__/

nav:
  - Start:
      - What ortlet is: index.md
      - quickstart.md
      - installing.md
  - Guides:
      - converting.md
      - quantized.md
      - language-models.md
      - migrating.md
      - reduced-wheels.md
      - Deploying: [targets.md, raspberry-pi.md, containers.md, macos.md, android.md]
      - profiling.md
      - providers.md
      - cluster.md
  - Reference: [api.md, options.md, cli.md, operators.md, passes.md, format.md, errors.md]
  - Performance:
      - Beside the peers: performance.md
  - Architecture and contributing: [architecture.md, development.md, testing.md]

theme:
  name: material
  font: false # nothing is fetched from elsewhere
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: { icon: material/weather-night, name: Switch to dark }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: { icon: material/weather-sunny, name: Switch to light }
extra_css: [manual.css]

plugins:
  - search:
      separator: '[\s\-,:;=()\[\]"`/]+|\.(?!\d)' # so that session.verify_weights is found by either part
  - mkdocstrings:
      handlers:
        python:
          paths: [minimal, full]
          options:
            allow_inspection: false
            filters: ["!^_"]
            heading_level: 3
            line_length: 80
            members_order: source
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

validation:
  absolute_links: warn
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
