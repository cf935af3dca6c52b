format: jb-book
root: book/intro
parts:
  - chapters:
      - file: book/00-what-attention-does
  - caption: I. The spectrum
    numbered: 1
    chapters:
      - file: book/00b-what-random-matrices-do
      - file: book/01-random-attention
      - file: book/02-normalizer-identity
      - file: book/03-bulk
      - file: book/04-silverstein-support
      - file: book/05-conditioning
      - file: book/06-edge-sticking
      - file: book/07-when-the-limit-shows
  - caption: II. The number of tokens
    numbered: 1
    chapters:
      - file: book/08-gaussian-tilting
      - file: book/09-one-query
      - file: book/10-local-to-global
      - file: book/11-true-rate
      - file: book/12-law-of-the-error
  - caption: III. Beyond the model
    numbered: 1
    chapters:
      - file: book/13-where-theory-breaks
      - file: book/14-causal-edge
      - file: book/15-strong-directions
      - file: book/16-depth
  - caption: IV. Real models
    numbered: 1
    chapters:
      - file: book/17-your-model
      - file: book/18-choosing-keys
  - caption: V. Long contexts
    numbered: 1
    chapters:
      - file: book/19-temperature-and-position
      - file: book/20-keys-without-scores
  - chapters:
      - file: book/21-what-is-known
  - caption: Appendix
    chapters:
      - file: book/run-the-book
      - file: book/course
      - file: book/notation
      - file: book/how-attnlib-computes
      - file: book/ledger
      - file: book/api
      - file: book/file-format
      - file: book/stored-data
      - file: book/speed-and-limits
      - file: book/bibliography
      - file: book/terms
