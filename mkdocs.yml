site_name: kortspil
site_dir: build/site
strict: true
use_directory_urls: false
hooks: [docs/hooks.py]
exclude_docs: |
  /hooks.py
  __pycache__/
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md]
not_in_nav: /source/
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, search.highlight]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc:
      permalink: true
      # The anchors that GitHub gives, so that a link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

nav:
  - Home: index.md
  - tutorial.md
  - Environments: [klondike.md, partners.md, multi-agent.md]
  - Agents: [agents.md, klondike-agents.md, partners-agents.md, solver.md]
  - Training: [training.md, mappo.md, other-trainers.md, scaling.md]
  - Measuring: [evaluation.md, cooperation.md, table.md]
  - Reference: [api.md, glossary.md, files.md, records.md, installation.md, performance.md, CHANGELOG.md]
  - Developing: [CONTRIBUTING.md, architecture.md]
