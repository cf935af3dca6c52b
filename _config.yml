title: The Mathematics of Softmax Attention
author: the attnlib developers
copyright: "2026"
only_build_toc_files: true
# only_build_toc_files overlooks dot-directories, and would execute all of .venv.
exclude_patterns: [".*", "**/.*", _build, attnlib, benchmarks, tests, tools]

execute:
  # tools.site.sources executes them all, side by side.
  execute_notebooks: "off"

parse:
  myst_enable_extensions: [colon_fence, dollarmath, deflist]

bibtex_bibfiles: [book/refs.bib]

html:
  home_page_in_navbar: true

# tools.site.downloads adds them, once the book has an address.
launch_buttons:
  binderhub_url: ""

sphinx:
  extra_extensions:
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx.ext.viewcode
    - sphinx_proof
    - sphinx_exercise
    - sphinx-mathjax-offline
  local_extensions:
    tools.site.downloads: .
    tools.site.html: .
    tools.site.numbers: .
    tools.site.reference: .
    tools.site.search: .
    tools.site.sources: .
  recursive_update: true
  config:
    language: en
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_js_files: [book.js, wide.js]
    html_theme_options:
      navbar_persistent: []
    html_context:
      default_mode: auto
    math_numfig: true
    autodoc_typehints: none
    autodoc_member_order: bysource
    napoleon_use_rtype: false
    napoleon_use_param: false
    bibtex_default_style: plain
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    nb_merge_streams: true
    nb_output_stderr: error
    # Widgets draw themselves from their text/html output, with no script from a CDN.
    nb_ipywidgets_js: {}
    nb_mime_priority_overrides: [[html, text/html, 5]]
    # Docstrings name types in words, and there is no network to resolve other projects.
    nitpick_ignore_regex: [["py:(class|exc|obj)", "(?!attnlib\\.).*"]]
